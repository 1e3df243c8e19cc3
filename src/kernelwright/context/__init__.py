"""A run's settings, and what it has found out: its torch, toolchains, GPUs and project."""
