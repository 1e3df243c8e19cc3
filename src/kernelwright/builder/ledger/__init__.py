"""Decides which outputs are stale."""
