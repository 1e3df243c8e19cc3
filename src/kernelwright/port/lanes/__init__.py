"""Finds warp-level code, and how to keep its meaning on a wavefront of 64 lanes."""
