"""`ALL_LANES_MASK`, which an earlier port.fix wrote.

## What it does
Finds its uses in files that include a `rocm_compat.h` which defines it.

## Why is this bad?
It was written on a guess that the code fits 64 lanes. Where that was wrong, so were the results.

## Fix
Restores the 32-bit mask, and with it warps of 32 lanes.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from kernelwright.base.checks import Code
from kernelwright.port.code.program import Program
from kernelwright.port.compat.header import Header
from kernelwright.port.compat_format.unmarked import ALL_LANES
from kernelwright.port.lanes.analysis import lanes_of
from kernelwright.port.model import Edit, Listed, Problem
from kernelwright.port.tree import Tree

_NAME = "ALL_LANES_MASK"


def find(tree: Tree, program: Program, headers: Sequence[Header]) -> Iterator[Problem]:
    definers = {h.path for h in headers if any(part.name == ALL_LANES for part in h.unmarked)}
    cause = (
        f"An earlier port.fix wrote {_NAME} here, on a guess that the code fits 64 lanes. "
        "Where it does not, its results on ROCm were wrong."
    )
    for file in program.files:
        has_ours = definers and any(each.path in definers for each in file.companions)
        if not has_ours or program.defines(_NAME, file):
            continue
        scope = lanes_of(program).scope_of(file)
        for use in re.finditer(rf"\b{_NAME}\b".encode(), file.outline.code):
            if scope.wave64:
                fix = f"Check that it does, and write a mask of your own. {scope.why_not_ported}"
                yield file.problem(use.start(), Code.OUTDATED_PORT, cause, fix)
            else:
                fix = "port.fix gives it warps of 32 lanes again. Then check what you computed with it."
                edit = Edit(*use.span(), "0xffffffffu")
                problem = file.problem(use.start(), Code.OUTDATED_PORT, cause, fix, edit)
                yield replace(problem, listed=Listed.ALWAYS, group=scope.group)
