"""Copies of the project's Python packages, with the libraries where an installation puts them.

Packages look for their libraries in many ways, by import, by file name or by pattern. All of them
work on such a copy, and the source tree stays as it is.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kernelwright.base.checks import Artifact
from kernelwright.base.files import link, remove, walk_following_links, write_atomically
from kernelwright.builder.target import COMPILER_VARIABLES
from kernelwright.building.ops_module import (
    is_module,
    ops_module,
    ops_module_without_library,
    package_of,
)
from kernelwright.project.model import Extension, Placement, PythonOnly

Built = Sequence[tuple[Extension, Artifact]]
_PATH_ARGUMENTS = ("sources", "extra_include_paths")


@dataclass
class Imports:
    """How the tests reach what was built. `child/kernelwright_tests/hooks.py` reads it."""

    root: Path
    # Holds the copies, laid out by their dotted names.
    folder: Path
    # The packages and modules that are imported from there, whatever else is on the path.
    copied: list[str] = field(default_factory=list)
    # The folders with the project's other packages, which an installation would bring along.
    search: list[Path] = field(default_factory=list)
    # The folder that each copied package was copied from.
    originals: dict[str, Path] = field(default_factory=dict)
    # Each library by its module's name.
    libraries: dict[str, Path] = field(default_factory=dict)
    # Those of them that Python may import from any package, since nothing says where they belong.
    unplaced: list[str] = field(default_factory=list)
    # The package that Hugging Face's `kernels` is to return, by the kernel's name.
    kernels: dict[str, str] = field(default_factory=dict)
    # The real path of the folder with all that is built, ending in a slash.
    build_folder: str = ""
    # A loader may set these just before its call.
    compiler_variables: tuple[str, ...] = COMPILER_VARIABLES
    # Whether to note a launch on a real GPU of a kernel that Python has compiled.
    watches_python_kernels: bool = False

    def in_project(self, call: Mapping[str, Any]) -> dict[str, Any]:
        """A call of `load` from a copied package, with the project's own Python files.

        Its sources stay those of the copy, where the loader may have written them, unless they are not there.
        """

        def original(name: str) -> str:
            for copy, folder in self.originals.items():
                if Path(name).is_relative_to(copy):
                    return str(folder / Path(name).relative_to(copy))
            return name

        def found(name: str) -> str:
            # As for `../csrc`, which lies beside the package in the source tree alone.
            is_missing = Path(name).is_relative_to(self.folder) and not os.path.lexists(name)
            tried = (f / os.path.relpath(name, copy) for copy, f in self.originals.items())
            return str(next(filter(os.path.lexists, tried), name)) if is_missing else name

        return {
            **call,
            **{key: list(map(found, call.get(key) or ())) for key in _PATH_ARGUMENTS},
            "declared_at": [(original(file), line) for file, line in call["declared_at"]],
            "caller": (original(call["caller"][0]), call["caller"][1]),
            "files": list(map(original, call["files"])),
            "copied_packages": str(self.folder),
        }


def lay_out(built: Built, python_only: PythonOnly | None, root: Path, folder: Path) -> Imports:
    remove(folder)
    folder.mkdir(parents=True)
    imports = Imports(root, folder)
    if python_only:
        _add_python_only(imports, python_only)
    for extension, artifact in built:
        name = extension.module or extension.name
        imports.libraries[name] = artifact.path
        if extension.placement:
            _add_from_setup(imports, extension.placement, artifact.path)
        elif (package_of(extension).folder / "__init__.py").is_file():
            _add_kernel_package(imports, extension, artifact.path)
        elif is_module(artifact.path, name):
            imports.unplaced.append(name)
    return imports


def _add_python_only(imports: Imports, project: PythonOnly) -> None:
    imports.search += project.search
    if (package := project.package) and (package.folder / "__init__.py").is_file():
        name = imports.kernels[package.name] = package.folder.name
        _copy_package(imports, name, package.folder)
        write_atomically(imports.folder / name / "_ops.py", ops_module_without_library(f"_{name}"))


def _add_from_setup(imports: Imports, placement: Placement, library: Path) -> None:
    *packages, module = placement.name.split(".")
    imports.search.append(placement.folders[0])
    # The outermost package is copied. Namespace packages above it may have parts elsewhere.
    for depth in range(1, len(packages) + 1):
        original = placement.folders[depth]
        if (original / "__init__.py").is_file():
            _copy_package(imports, ".".join(packages[:depth]), original)
            break
    else:
        imports.copied.append(placement.name)
    _place(library, imports.folder.joinpath(*packages, module + placement.suffix))


def _add_kernel_package(imports: Imports, extension: Extension, library: Path) -> None:
    package, name = package_of(extension), extension.module or extension.name
    python_name = package.folder.name
    imports.search.append(package.folder.parent)
    imports.kernels[package.name] = python_name
    # A package with a loader of its own is left to find its library, as by KERNELWRIGHT_LIBRARY.
    if extension.package or not (package.folder / "_ops.py").exists():
        _copy_package(imports, python_name, package.folder)
        placed = imports.folder / python_name / f"{name}.so"
        _place(library, placed)
        write_atomically(placed.with_name("_ops.py"), ops_module(name, placed))


def _place(library: Path, path: Path) -> None:
    # An earlier build in the source tree was copied too, perhaps under another suffix.
    for stale in path.parent.glob(f"{path.name.partition('.')[0]}.*so"):
        remove(stale)
    link(path, library)


def _copy_package(imports: Imports, name: str, original: Path) -> None:
    """No folder of the copy is a link, since whatever is put in it would land in the source tree."""
    if name in imports.copied:
        return
    imports.copied.append(name)
    copy = imports.folder.joinpath(*name.split("."))
    imports.originals[str(copy)] = original
    copy.mkdir(parents=True, exist_ok=True)
    # A package may be the project's own folder, with a venv and these very copies in it.
    for entry in walk_following_links(original, [imports.folder.resolve()], _is_left_out):
        place = copy / entry.relative_to(original)
        if os.path.isdir(entry):  # noqa: PTH112 (never raises)
            place.mkdir(exist_ok=True)
        elif entry.suffix == ".py" and entry.is_file():
            # Python files are real copies, so that resolving `__file__` does not lead back.
            shutil.copyfile(entry, place)
        else:
            link(place, entry)


def _is_left_out(folder: Path) -> bool:
    is_other = folder.name in (".git", "__pycache__") or os.path.lexists(folder / "pyvenv.cfg")
    return is_other or not os.access(folder, os.R_OK | os.X_OK)
