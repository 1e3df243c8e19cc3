"""Small CUDA programs that use warps, made at random, and what they compute on an NVIDIA GPU."""
