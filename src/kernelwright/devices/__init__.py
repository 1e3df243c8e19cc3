"""The one place that runs a program on a GPU, the emulator or the CPU."""
