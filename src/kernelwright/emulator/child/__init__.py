"""A folder for PYTHONPATH, which gives torch the emulated `cuda` device when it is imported."""
