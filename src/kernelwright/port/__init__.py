"""Checks of the source text for code that would go wrong on ROCm, one rule a module."""
