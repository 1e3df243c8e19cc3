"""A project with no extension: all of its kernels are compiled as its Python runs."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from kernelwright.base.text import read_or_empty
from kernelwright.project.elsewhere import folders_with_projects
from kernelwright.project.model import (
    DEVICE_SUFFIXES,
    SOURCE_SUFFIXES,
    Package,
    Project,
    PythonOnly,
    absolute,
)
from kernelwright.project.python_kernels import Compiler, PythonKernels
from kernelwright.project.reader import ReadRequest
from kernelwright.project.script.loads import has_loader

# Where projects keep the packages that an installation would put on Python's path.
_PACKAGE_FOLDERS = ("src", "python", "torch-ext", ".")
_INCLUDES_TORCH = re.compile(r'#\s*include\s*[<"](torch|ATen|c10|pybind11|nanobind)/')
_NOT_TO_HIDE = sys.stdlib_module_names - {"test"} | {"torch", "triton"}


def python_only(
    request: ReadRequest, origin: str, package: Package | None = None, archs: Sequence[str] = ()
) -> Project | None:
    """The project, for a reader that has found no extension. None if it has no kernels either."""
    root, config = request.root, request.config
    if not request.python_kernels.exist:
        return None
    folders = (absolute(root, name) for name in _PACKAGE_FOLDERS)
    described = PythonOnly(
        search=tuple(filter(_belongs_on_path, folders)),
        package=package,
        archs=config.archs_for(request.backend, tuple(archs)),
        verify=request.script or (None if config.verify is None else absolute(root, config.verify)),
    )
    return Project(origin, (), python_only=described)


def _belongs_on_path(folder: Path) -> bool:
    """Not a package, even one with no `__init__.py`: its `logging.py` would hide Python's own."""
    files = (each for name in _NOT_TO_HIDE for each in (f"{name}.py", f"{name}/__init__.py"))
    return folder.is_dir() and not any(os.path.lexists(folder / f) for f in ("__init__.py", *files))


def sign_of_extension(kernels: PythonKernels) -> str | None:
    """A file or a folder which suggests that there is an extension too, though no reader has found it."""
    for path, text in kernels.texts.items():
        is_script = path.parent == kernels.root and path.name in ("setup.py", "build.py")
        if (is_script and re.search(r"(CUDA|Cpp)Extension\(", text)) or has_loader(text):
            return str(path.relative_to(kernels.root))
    for path in (each for each in kernels.files if each.suffix in SOURCE_SUFFIXES):
        text = read_or_empty(path)
        # `_compile_kernel` may be given a file's text.
        is_kernel = path.suffix in DEVICE_SUFFIXES or "__global__" in text
        if _INCLUDES_TORCH.search(text) or (is_kernel and not kernels.uses(Compiler.HIPRTC)):
            return str(path.relative_to(kernels.root))
    # A model that merely calls torch.compile often keeps its kernels in a sub-folder's project.
    if not kernels.are_written_out and (folders := folders_with_projects(kernels.root)):
        return str(folders[0].relative_to(kernels.root))
    return None
