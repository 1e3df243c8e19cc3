"""Tables of facts: backends, GPU targets, CUDA's names, and what torch has removed."""
