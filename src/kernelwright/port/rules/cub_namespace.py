"""A name in `cub::` that hipify does not translate.

## What it does
Compares each use of the namespace with the installed hipify's list of names.

## Why is this bad?
ROCm has only `hipcub::`, so an untranslated name does not compile.

## Fix
`rocm_compat.h` makes `cub` an alias of `hipcub`.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from kernelwright.base.checks import Code
from kernelwright.port.code.program import Program
from kernelwright.port.lanes.calls import PREFIX_FOR_32
from kernelwright.port.model import Problem

_SCAN = "#include <cub/cub.cuh>\nusing Scan = cub::WarpScan<int, 16>;"
_ALL = "#include <cub/cub.cuh>\nusing namespace cub;"

FIXED = ((_SCAN, _SCAN), (_ALL, _ALL))
FINE = (
    "#include <cub/cub.cuh>\nusing Sum = cub::BlockReduce<int, 128>;",
    "#include <cub/cub.cuh>\n#ifdef USE_ROCM\nnamespace cub = hipcub;\n#endif\n"
    "using Scan = cub::WarpScan<int, 16>;",
)

_USE = re.compile(rb"(?<!\w::)\bcub::\w+|\bnamespace\s+(?:\w+\s*=\s*)?(?:::)?cub\s*;")


def find(program: Program) -> Iterator[Problem]:
    if (renames := program.platform.renames) is None:
        return
    cause = "hipify translates only some of the names in cub::, and not this one."
    fix = "Write `namespace cub = hipcub;` under `#ifdef USE_ROCM`."
    for file in program.files_with.get("cub", ()):
        for use in () if program.defines("cub", file) else _USE.finditer(file.with_macros):
            name = use[0].decode()
            if name not in renames and PREFIX_FOR_32 not in name:
                needs = ("cub_namespace",)
                yield file.problem(
                    use.start(), Code.HIPIFY_MISS, cause, fix, breaks_build=True, needs=needs
                )
