"""The one way into the user's Python, which imports this module as it starts.

Each plugin that is on the path registers its import hooks. Then the user's own `sitecustomize` runs.
Every Python that a command starts pays for this, so it avoids slow imports such as `typing`.
"""

from __future__ import annotations

import os
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from types import ModuleType
    from typing import Any

# Packages with a function `hooks.install`: three of the emulator's, and test.run's helper.
PLUGINS = ("kernelwright_device", "kernelwright_hunt", "kernelwright_triton", "kernelwright_tests")


class ImportHooks:
    """Calls functions around the loading of a module. The other finders still find it."""

    def __init__(self) -> None:
        self._before: dict[str, set[Callable[[ModuleSpec], None]]] = {}
        self._after: dict[str, set[Callable[[ModuleType], None]]] = {}

    def before(self, name: str, function: Callable[[ModuleSpec], None]) -> None:
        self._before.setdefault(name, set()).add(function)

    def after(self, name: str, function: Callable[[ModuleType], None]) -> None:
        self._after.setdefault(name, set()).add(function)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self._before and name not in self._after:
            return None
        # A finder ahead of this one has had its turn, and may be the caller.
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                # A namespace package has no loader.
                if spec.loader:
                    self._wrap(name, spec.loader)
                return spec
        return None

    def _wrap(self, name: str, loader: Any) -> None:
        # The modules of a zip file share one loader, so each call is checked by name.
        create, execute = loader.create_module, loader.exec_module

        def create_module(spec: ModuleSpec) -> Any:
            for function in self._before.get(name, ()) if spec.name == name else ():
                function(spec)
            return create(spec)

        def exec_module(module: ModuleType) -> None:
            execute(module)
            for function in self._after.get(name, ()) if module.__name__ == name else ():
                function(module)

        loader.create_module, loader.exec_module = create_module, exec_module


def run_next_sitecustomize() -> None:
    """Run the module of this name that Python would have found without this folder."""
    here = os.path.dirname(__file__)  # noqa: PTH120
    later = [folder for folder in sys.path[sys.path.index(here) :] if folder != here]
    spec = PathFinder.find_spec("sitecustomize", later)
    if spec and spec.loader:
        from importlib.util import module_from_spec

        sys.modules[__name__] = module = module_from_spec(spec)
        spec.loader.exec_module(module)


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, hooks := ImportHooks())
    for plugin in filter(PathFinder.find_spec, PLUGINS):
        import_module(f"{plugin}.hooks").install(hooks)
    run_next_sitecustomize()
