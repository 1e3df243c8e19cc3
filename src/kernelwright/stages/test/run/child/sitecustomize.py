"""Python runs this at its start, before any of the tests' own code."""

import importlib
import importlib.machinery
import importlib.util
import sys
from pathlib import Path


def run_the_next_one() -> None:
    """This file hides any other `sitecustomize`, such as the distribution's."""
    here = str(Path(__file__).parent)
    later = sys.path[sys.path.index(here) + 1 :]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", later)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


if __name__ == "sitecustomize":
    importlib.import_module("kernelwright_tests.imports").install()
    run_the_next_one()
