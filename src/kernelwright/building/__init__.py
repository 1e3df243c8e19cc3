"""Builds a run's project: its jobs and their targets, and the checks that report them."""
