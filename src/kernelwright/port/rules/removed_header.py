"""A header that torch has removed.

## What it does
Looks up each `#include` in a table of torch's removals.

## Why is this bad?
It does not compile with a recent torch, for any backend.

## Fix
Includes the headers that replaced it.
"""

from __future__ import annotations

from collections.abc import Iterator

from kernelwright.base.checks import Code
from kernelwright.knowledge import torch_removals
from kernelwright.port.code.file import File
from kernelwright.port.code.preprocess import Include
from kernelwright.port.code.program import Program
from kernelwright.port.model import Edit, Problem

FIXED = (("#include <THC/THCAtomics.cuh>", "#include <ATen/cuda/Atomic.cuh>"),)
FINE = ("#if 0\n#include <THC/THC.h>\n#endif",)


def find(program: Program) -> Iterator[Problem]:
    for file, include in program.includes():
        if removal := torch_removals.removed_header(include.name):
            is_gone = not program.platform.torch_has_header(include.name)
            cause = f"torch has {'removed' if is_gone else 'deprecated'} {include.name}."
            edits = _replace(file, include, removal.headers) if removal.headers else ()
            place = include.directive.start
            yield file.problem(
                place, Code.TORCH_REMOVED, cause, removal.advice, *edits, breaks_build=is_gone
            )


def _replace(file: File, include: Include, headers: tuple[str, ...]) -> tuple[Edit]:
    present = {each.name for each in file.outline.includes if not each.is_conditional}
    if wanted := [name for name in headers if name not in present]:
        names = "\n#include ".join(f"<{name}>" for name in wanted)
        return (Edit(include.name_start - 1, include.name_end + 1, names),)
    end = min(include.directive.end + 1, len(file.data))
    return (Edit(file.line_start(include.directive.start), end, ""),)
