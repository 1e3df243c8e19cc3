"""Stages that look at the machine."""
