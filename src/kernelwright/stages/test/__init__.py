"""Stages that run the project's own tests."""
