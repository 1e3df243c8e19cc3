"""Stages that try torch's headers and loader."""
