"""The `_ops.py` through which a kernel's Python package reaches its library."""

from __future__ import annotations

import ast
import re
from pathlib import Path

from kernelwright.binary import elf
from kernelwright.project.model import Extension, Package

HEADING = "Written when the kernel was packaged: loads its library, which registers the ops."
_OPS = '''\
"""{heading}"""

{load}

ops = getattr(torch.ops, {name!r})


def add_op_namespace_prefix(op_name: str) -> str:
    return {prefix!r} + op_name
'''
_IMPORT = "import torch\n\nfrom . import {module}  # noqa: F401"
_LOAD = """\
from pathlib import Path

import torch

torch.ops.load_library(str(Path(__file__).with_name({file!r})))"""


def package_of(extension: Extension) -> Package:
    """The package that the project describes, or else the one in `torch-ext/`, which may not exist."""
    name = re.sub(r"[^a-z0-9]+", "-", extension.name.lower()).strip("-")
    return extension.package or Package(name, extension.root / "torch-ext" / extension.name)


def is_module(library: Path, name: str) -> bool:
    """Whether Python can import the library under this name."""
    return f"PyInit_{name}" in elf.read_library(library).defined


def is_unedited(text: str) -> bool:
    """Whether `ops_module` wrote this `_ops.py`, for any library, and at most a formatter changed it."""
    name = re.search(r"(\w+)::", text)
    has_comments = "#" in text.replace("# noqa: F401", "")
    if name is None or has_comments:
        return False
    library = Path(f"{name[1]}.so")
    return any(same_code(text, _text(load, name[1], library)) for load in (_IMPORT, _LOAD))


def same_code(one: str, other: str) -> bool:
    try:
        return ast.dump(ast.parse(one)) == ast.dump(ast.parse(other))
    except (SyntaxError, ValueError):
        return False


def ops_module(name: str, library: Path) -> str:
    """The text of `_ops.py`, for a library in the same folder."""
    return _text(_IMPORT if is_module(library, name) else _LOAD, name, library)


def ops_module_without_library(name: str) -> str:
    """The text of `_ops.py`, for a package whose Python defines its ops."""
    heading = "Written when the kernel was packaged: names the namespace of its ops."
    return _OPS.format(heading=heading, load="import torch", name=name, prefix=f"{name}::")


def _text(load: str, name: str, library: Path) -> str:
    lines = load.format(module=name, file=library.name)
    return _OPS.format(heading=HEADING, load=lines, name=name, prefix=f"{name}::")
