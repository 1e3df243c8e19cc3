"""The compiler wrapper, which Ninja or ccache runs as `python -m compiling COMMAND...`."""
