"""Stops the compile of a kernel that has PTX in inline assembly, and names its line.

Left alone, AMD's assembler raises an error that names no line. A constraint that only NVIDIA has is
worse: it ends the process, and from Triton 3.9 on gives a kernel that lacks the statement.
"""

from __future__ import annotations

import re
import sys
import traceback
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from . import run

Place = tuple[str, int]
# In LLVM's IR: the text, the constraints, and the number of the source's location.
_STATEMENT = re.compile(r' asm (?:\w+ )*"([^"]*)", "([^"]*)"\(.*?(?:!dbg !(\d+).*)?$', re.MULTILINE)
_NVIDIA_REGISTER = re.compile(r"(?:^|,)[=+&]*[hlfd](?:,|$)")
# The names of AMD's instructions have no dot.
_PTX_INSTRUCTION = re.compile(r"(?:^|[\n{])\s*(?:@!?\S+\s+)?([a-z]\w*(?:\.\w+(?:::\w+)*)+)[\s;]")
_NODE = re.compile(r"^!(\d+) = (?:distinct )?!DI\w+\((.*)\)$", re.MULTILINE)
_FIELD = re.compile(r'(\w+): !?("[^"]*"|\w+)')


def install() -> None:
    backend = sys.modules["triton.backends.amd.compiler"].HIPBackend
    translate = backend.make_amdgcn

    def make_amdgcn(ir: str, *arguments: Any) -> Any:
        _refuse_ptx(str(ir))
        return translate(ir, *arguments)

    backend.make_amdgcn = staticmethod(make_amdgcn)


def _refuse_ptx(ir: str) -> None:
    statements = _STATEMENT.findall(ir)
    fatal = [each for each in statements if _NVIDIA_REGISTER.search(each[1])]
    rejected = (each for each in statements if _PTX_INSTRUCTION.search(_unescaped(each[0])))
    if not (statement := next(chain(fatal, rejected), None)):
        return
    _, constraints, location = statement
    file, line = _users_place(_places(ir, location))
    if fatal:
        # On a GPU there would be no exception to catch, so this fails whatever the program does.
        message = (
            f"Triton was given inline assembly with NVIDIA's constraints ({constraints}). For "
            "AMD it ends the process, or leaves out the statement"
        )
        place = {"role": "here", "stack": [], "object": "", "script": file, "line": line}
        run.record("fault", code="ptx-constraints", message=message, places=[place])
    raise RuntimeError(f"PTX in inline assembly cannot be compiled for AMD, at {file}:{line}")


def _places(ir: str, location: str) -> Iterator[Place]:
    """A statement's own line, then those of the calls that were inlined."""
    nodes = {number: dict(_FIELD.findall(fields)) for number, fields in _NODE.findall(ir)}
    while node := nodes.get(location):
        file = nodes[nodes[node["scope"]]["file"]]
        folder, name = (_unescaped(file[field][1:-1]) for field in ("directory", "filename"))
        yield str(Path(folder, name)), int(node["line"])
        location = node.get("inlinedAt", "")


def _users_place(in_kernel: Iterator[Place]) -> Place:
    """For a kernel of another package, it is the line that called into the package."""
    callers = ((frame.f_code.co_filename, line) for frame, line in traceback.walk_stack(None))
    places = [*in_kernel, *callers]
    return next((place for place in places if _is_in_project(place[0])), places[0])


def _is_in_project(file: str) -> bool:
    others = ("/site-packages/", "/dist-packages/", f"{Path(__file__).parent}/")
    is_inside = Path(file).resolve().is_relative_to(run.SETTINGS["project"])
    return is_inside and Path(file).is_file() and not any(part in file for part in others)


def _unescaped(text: str) -> str:
    """LLVM writes each unusual byte as a backslash and two hexadecimal digits."""
    plain = re.sub(rb"\\([0-9A-F]{2})", lambda code: bytes([int(code[1], 16)]), text.encode())
    return plain.decode(errors="surrogateescape")
