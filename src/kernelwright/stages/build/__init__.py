"""Stages that build the project."""
