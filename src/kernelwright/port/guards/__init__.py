"""Finds the code that an `#if` compiles for CUDA and not for ROCm, and whether ROCm can compile it."""
