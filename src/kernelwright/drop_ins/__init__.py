"""Drop-in replacements for torch's `BuildExtension`, `load` and `load_inline`."""
