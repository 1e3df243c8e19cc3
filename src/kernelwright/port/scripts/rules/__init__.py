"""The rules for build scripts, one to a module. A new one needs no entry anywhere else.

Each has `find(script)`, which yields problems, and `EXAMPLES`, which the tests run. An example is the
middle of a setup.py, which then builds a `CUDAExtension` of `sources`, `flags` and `libraries`.
"""
