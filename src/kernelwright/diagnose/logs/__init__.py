"""Findings from the output of compilers, linkers and programs. `findings.py` is the entry point."""
