"""Fits the user's own Triton to the emulator. Its compiler and its launcher run unchanged."""
