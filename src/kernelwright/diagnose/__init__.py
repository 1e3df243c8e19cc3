"""Explains failures: turns logs, symbols, versions and variables into findings."""
