"""One module for each way to describe a project. `project/read.py` lists them in order."""
