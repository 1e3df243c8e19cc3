"""Runs a build script as if on a machine of the chosen backend, and notes what it builds."""
