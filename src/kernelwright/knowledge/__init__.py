"""Tables of facts: backends, GPU targets, libraries, CUDA's names, nvcc's options, torch's removals."""
