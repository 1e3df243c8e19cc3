"""A project with no extension: all of its kernels are compiled as its Python runs."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from kernelwright.base.text import read_or_empty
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
_INCLUDES_TORCH = re.compile(r'#\s*include\s*[<"](torch|ATen|c10|pybind11)/')


def python_only(
    request: ReadRequest, origin: str, package: Package | None = None, archs: Sequence[str] = ()
) -> Project | None:
    """The project, for a reader that has found no extension. None if it has no kernels either."""
    root, config = request.root, request.config
    if not request.python_kernels.exist:
        return None
    folders = (absolute(root, name) for name in _PACKAGE_FOLDERS)
    described = PythonOnly(
        search=tuple(f for f in folders if f.is_dir() and not os.path.lexists(f / "__init__.py")),
        package=package,
        archs=config.archs_for(request.backend, tuple(archs)),
        verify=None if config.verify is None else absolute(root, config.verify),
    )
    return Project(origin, (), python_only=described)


def sign_of_extension(kernels: PythonKernels) -> str | None:
    """A file which suggests that there is an extension too, though no reader has found it."""
    for path, text in kernels.texts.items():
        is_script = path.parent == kernels.root and path.name in ("setup.py", "build.py")
        if (is_script and re.search(r"(CUDA|Cpp)Extension\(", text)) or has_loader(text):
            return str(path.relative_to(kernels.root))
    for path in (each for each in kernels.files if each.suffix in SOURCE_SUFFIXES):
        # `_compile_kernel` may be given a file's text.
        is_kernel = path.suffix in DEVICE_SUFFIXES and not kernels.uses(Compiler.HIPRTC)
        if is_kernel or _INCLUDES_TORCH.search(read_or_empty(path)):
            return str(path.relative_to(kernels.root))
    return None
