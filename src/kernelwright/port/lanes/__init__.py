"""What a program does with the lanes of a warp, and how to keep that on a wavefront."""
