"""The copy of the project that is compiled, and the scan that fills it."""
