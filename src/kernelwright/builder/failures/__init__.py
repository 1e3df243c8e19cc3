"""Turns a failed compile or link into findings."""
