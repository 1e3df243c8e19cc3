"""Build PyTorch GPU extensions, ROCm first, and learn why when they do not build."""
