"""Stages that list and fetch compilers."""
