"""Reads a setup.py or build.py by running it, with whatever would compile replaced."""
