"""A function, type or macro that torch has removed.

## What it does
Looks up each name in a table of torch's removals.

## Why is this bad?
It does not compile with a recent torch, for any backend.

## Fix
Renames it, where a replacement takes the same arguments.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from tree_sitter import Node

from kernelwright.base.checks import Code
from kernelwright.knowledge import torch_removals
from kernelwright.port.code.file import File
from kernelwright.port.code.program import Program
from kernelwright.port.code.syntax import kind, text, whole_name
from kernelwright.port.includes import include_edit
from kernelwright.port.model import Edit, Problem
from kernelwright.port.rules import thc_state

_CHECK = "#include <c10/util/Exception.h>\n"

FIXED = (
    (
        _CHECK + "#define POSITIVE(x) AT_CHECK(x > 0)\nvoid f(int n) { POSITIVE(n); }",
        _CHECK + "#define POSITIVE(x) TORCH_CHECK(x > 0)\nvoid f(int n) { POSITIVE(n); }",
    ),
    (
        "int f(int n) { return THCCeilDiv(n, 64); }",
        "#include <ATen/ceil_div.h>\nint f(int n) { return at::ceil_div(n, 64); }",
    ),
)
LEFT = ("float* f(THCudaTensor* x);",)
FINE = (_CHECK + "#define AT_CHECK TORCH_CHECK\nvoid f(int THREADS) { AT_CHECK(THREADS); }",)

_NAMESPACES = ("at", "c10", "torch")
_PATH = re.compile(rb"\w+(?:::\w+){1,6}")


def find(program: Program) -> Iterator[Problem]:
    for file, name in program.uses(torch_removals.removed_name):
        if whole_name(name).start_byte == name.start_byte and text(name) not in thc_state.NAMES:
            yield from _removed(program, file, name, [text(name)])
    for file, name in program.mentions(_NAMESPACES.__contains__):
        if name.type == "namespace_identifier" and kind(name.parent) == "qualified_identifier":
            path = _PATH.match(file.with_macros, name.start_byte)
            yield from _removed(program, file, name, path[0].decode().split("::") if path else [])


def _removed(program: Program, file: File, first: Node, parts: list[str]) -> Iterator[Problem]:
    """The problem of the longest start of the name that is gone, as `A::B` of `A::B::c`."""
    for written in ("::".join(parts[:count]) for count in range(len(parts), 0, -1)):
        if removal := torch_removals.removed_name(written):
            is_gone = program.platform.torch >= removal.since
            cause = f"{'torch' if is_gone else 'A later torch'} has removed {written}."
            edits = _renaming(file, first.start_byte, written, removal) if removal.new else []
            yield file.problem(
                first, Code.TORCH_REMOVED, cause, removal.advice, *edits, breaks_build=is_gone
            )
            return


def _renaming(file: File, start: int, written: str, removal: torch_removals.Removal) -> list[Edit]:
    includes = (include_edit(file, f"<{header}>", start) for header in removal.headers)
    return [Edit(start, start + len(written), removal.new), *filter(None, includes)]
