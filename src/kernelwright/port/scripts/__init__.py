"""Ports setup.py, and the Python files that call `load`. A script is understood by running it.

`port` is the way in. It runs the script for CUDA and for ROCm (`trials`), and compares what the runs
reach (`branches`) and declare (`losses`). The `rules` then find the places in the text (`syntax`)
and propose `edits`, which further runs accept or withdraw.
"""
