"""Stages that try profiler markers."""
