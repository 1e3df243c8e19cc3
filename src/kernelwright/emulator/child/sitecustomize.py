"""Python imports this as it starts. It only watches for imports, so it costs next to nothing."""

from __future__ import annotations

import os
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder

# Not taken from `typing`, which is slow to import.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import ModuleType

WATCHED_PACKAGES = ("torch", "triton")


class Watcher:
    """Leaves finding modules to the other finders, but may change those that they find."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.partition(".")[0] not in WATCHED_PACKAGES:
            return None
        imports = import_module("kernelwright_device.imports")
        if name not in imports.CHANGES:
            return None
        # A finder ahead of this one has had its turn, and may be the caller.
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if spec := finder.find_spec(name, path, target):
                imports.change_when_loaded(spec)
                return spec
        return None


def run_next_sitecustomize() -> None:
    """Run the module of this name that Python would have found without this folder."""
    here = os.path.dirname(__file__)  # noqa: PTH120 (pathlib is slow to import)
    later = [folder for folder in sys.path[sys.path.index(here) :] if folder != here]
    spec = PathFinder.find_spec("sitecustomize", later)
    if spec and spec.loader:
        from importlib.util import module_from_spec

        sys.modules[__name__] = module = module_from_spec(spec)
        spec.loader.exec_module(module)


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, Watcher())
    run_next_sitecustomize()
