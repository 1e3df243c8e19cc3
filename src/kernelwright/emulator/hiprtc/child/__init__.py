"""Runs under the toolchain's dynamic linker, since its libraries may need a newer C library."""
