"""Findings from the output of compilers, linkers and programs."""
