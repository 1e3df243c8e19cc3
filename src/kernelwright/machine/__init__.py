"""This machine: its GPUs and their visibility, its resources, git, and the installed torch."""
