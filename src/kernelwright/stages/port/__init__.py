"""Stages that port a CUDA extension to ROCm."""
