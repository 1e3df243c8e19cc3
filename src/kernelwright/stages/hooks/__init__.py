"""Stages that manage git's hooks."""
