"""GPUs, their visibility, this machine's resources and facts about the installed torch."""
