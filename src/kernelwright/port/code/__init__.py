"""C++ and CUDA sources as hipcc would see them, parsed for the rules in `port.rules`."""
