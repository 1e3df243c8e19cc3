"""Writes the Ninja file, chooses the compiler launcher, and runs Ninja."""
