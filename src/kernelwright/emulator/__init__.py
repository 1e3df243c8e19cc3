"""Runs gfx9 machine code on the CPU, behind stand-ins for the HIP runtime and torch's GPU device."""
