"""Finds and edits what keeps a setup.py, or another caller of cpp_extension, from ROCm."""
