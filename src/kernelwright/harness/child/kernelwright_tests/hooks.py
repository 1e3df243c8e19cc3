"""Gives the tests the freshly built libraries, however they ask for them."""

from __future__ import annotations

import atexit
import functools
import importlib.util
import json
import os
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from . import copies, launches, loader, runner, unit_tests

if TYPE_CHECKING:
    from kernelwright.base.child.startup.sitecustomize import ImportHooks

# The fields of `Imports` in harness/packages.py.
IMPORTS: dict[str, Any] = json.loads(os.environ.get("_KERNELWRIGHT_IMPORTS", "{}"))
Function = Callable[..., Any]


class LibraryFinder:
    """Comes before Python's own finders, and so before the source tree and any installed copy."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        *packages, last = name.split(".")
        if name in IMPORTS["copied"]:
            return PathFinder.find_spec(name, [str(Path(IMPORTS["folder"], *packages))])
        if last in IMPORTS["unplaced"] and is_missing_or_stale(name, path):
            return importlib.util.spec_from_file_location(name, IMPORTS["libraries"][last])
        return None


def is_missing_or_stale(name: str, path: Sequence[str] | None) -> bool:
    """Whether this is the project's own library, and not torch's `_C` or a Python file."""
    if path is not None and not any(map(is_in_project, path)):
        return False
    usual = PathFinder.find_spec(name, path)
    return not (usual and (usual.origin or "").endswith(".py"))


def is_in_project(name: str | Path) -> bool:
    path = Path(name).absolute()
    return path.is_relative_to(IMPORTS["root"]) and "site-packages" not in path.parts


def wrap_functions(module: ModuleType) -> None:
    """Replace each function with its wrapper, which gets the original as its first argument."""
    for name, wrapper in WRAPPERS[module.__name__].items():
        if original := vars(module).get(name):
            setattr(module, name, functools.wraps(original)(functools.partial(wrapper, original)))


def load(original: Function, *given: Any, **options: Any) -> Any:
    return loader.load(original, given, options, is_in_project, IMPORTS["compiler_variables"])


def own_package(repository: str | Path | None) -> str | None:
    """The package for a repository of the Hub, if that is this project's kernel."""
    package: str | None = IMPORTS["kernels"].get(Path(repository or "").name.replace("_", "-"))
    return package


def get_kernel(original: Function, *given: Any, **options: Any) -> Any:
    package = own_package(given[0] if given else options.get("repo_id"))
    return importlib.import_module(package) if package else original(*given, **options)


def has_kernel(original: Function, *given: Any, **options: Any) -> Any:
    package = own_package(given[0] if given else options.get("repo_id"))
    return bool(package) or original(*given, **options)


def get_local_kernel(original: Function, *given: Any, **options: Any) -> Any:
    """The project's folder, or the output of kernel-builder or build.package in it, is ours."""
    path = Path(os.path.normpath(Path(given[0] if given else options["repo_path"]).absolute()))
    root = Path(IMPORTS["root"])
    is_ours = path == root or any(path.is_relative_to(root / name) for name in ("build", "result"))
    if is_ours and IMPORTS["kernels"]:
        return importlib.import_module(next(iter(IMPORTS["kernels"].values())))
    return original(*given, **options)


WRAPPERS: dict[str, dict[str, Function]] = {
    "torch.utils.cpp_extension": {"load": load, "load_inline": load},
    "kernelwright.drop_ins.load": {"load": load, "load_inline": load},
    "kernels": {
        **dict.fromkeys(("get_kernel", "get_locked_kernel", "load_kernel"), get_kernel),
        "has_kernel": has_kernel,
        "get_local_kernel": get_local_kernel,
    },
}


def note_if_loaded() -> None:
    mapped = Path("/proc/self/maps").read_bytes()
    if any(os.fsencode(Path(path).resolve()) in mapped for path in IMPORTS["libraries"].values()):
        runner.answer("loaded")


def install(hooks: ImportHooks) -> None:
    for name in WRAPPERS:
        hooks.after(name, wrap_functions)
    hooks.after("unittest.runner", unit_tests.watch)
    for name in launches.LAUNCHERS if IMPORTS["watches_python_kernels"] else ():
        hooks.after(name, launches.watch)
    copies.name_originals(IMPORTS["originals"])
    runner.install(IMPORTS["build_folder"])
    sys.meta_path.insert(0, LibraryFinder())
    atexit.register(note_if_loaded)
