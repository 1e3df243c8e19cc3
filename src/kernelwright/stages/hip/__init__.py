"""Stages that try the device compiler."""
