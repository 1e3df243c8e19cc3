"""Finds the parts that port.fix wrote in a rocm_compat.h, in either of its two stored formats."""
