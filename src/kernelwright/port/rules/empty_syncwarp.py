"""`__syncwarp` defined as nothing.

## What it does
Finds a macro of that name whose body has no effect.

## Why is this bad?
Lanes run in step, but without a barrier the compiler may move a read ahead of a write.

## Fix
Defines it as a wave barrier with fences.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from kernelwright.base.checks import Code
from kernelwright.port.code.program import Program
from kernelwright.port.model import Edit, Problem

FIXED = (
    (
        "#ifdef USE_ROCM\n#define __syncwarp()\n#endif",
        "#ifdef USE_ROCM\n#define __syncwarp() warp_barrier()\n#endif",
    ),
    (
        "#ifdef USE_ROCM\n#define __syncwarp(...) ((void)0)\n#endif",
        "#ifdef USE_ROCM\n#define __syncwarp(...) warp_barrier()\n#endif",
    ),
)
FINE = ("#define __syncwarp() __builtin_amdgcn_wave_barrier()",)

_NOTHING = re.compile(r"[\s();{}0]*|[\s(]*void[\s()]*0[\s);]*|do\s*\{\s*\}\s*while\s*\((0|false)\)")


def find(program: Program) -> Iterator[Problem]:
    cause = "__syncwarp is defined as nothing, so the compiler may move reads ahead of a write."
    fix = (
        "Remove the macro and use HIP's own __syncwarp, or before HIP 7 a wave barrier with fences."
    )
    for file, macro in program.macros.get("__syncwarp", ()):
        if macro.has_parameters and _NOTHING.fullmatch(macro.body):
            start = len(file.outline.code[: macro.body_start].rstrip())
            end = macro.body_start + len(macro.body) if macro.body else start
            edit = Edit(start, end, " warp_barrier()")
            place = macro.directive.start
            yield file.problem(place, Code.WARP_BARRIER, cause, fix, edit, needs=("warp_barrier",))
