"""This folder goes on the PYTHONPATH of the user's Python, so it holds only `sitecustomize`."""
