"""Checks rendered for a terminal, as JSON and as JUnit."""
