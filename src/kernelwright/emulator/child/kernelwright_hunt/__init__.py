"""Gathers, in the process of a test that has failed, what led to its wrong number."""
