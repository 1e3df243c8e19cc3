"""Builds a task's project: its jobs and their targets, and the checks that report on them."""
