"""Stands between Ninja (or ccache) and a compiler. Run as `python -m compiling COMMAND...`."""
