"""A name in `cub::` that hipify does not translate. It knows only a list of them."""

from __future__ import annotations

from collections.abc import Iterator

from kernelwright.checks import Code
from kernelwright.port.code.program import Program
from kernelwright.port.code.syntax import kind, part, text
from kernelwright.port.lanes.calls import PREFIX_FOR_32
from kernelwright.port.model import Problem

_SCAN = "#include <cub/cub.cuh>\nusing Scan = cub::WarpScan<int, 16>;"

FIXED = ((_SCAN, _SCAN),)
FINE = (
    "#include <cub/cub.cuh>\nusing Sum = cub::BlockReduce<int, 128>;",
    "#include <cub/cub.cuh>\n#ifdef USE_ROCM\nnamespace cub = hipcub;\n#endif\n"
    "using Scan = cub::WarpScan<int, 16>;",
)


def find(program: Program) -> Iterator[Problem]:
    if (renames := program.platform.renames) is None:
        return
    cause = "hipify translates only some of the names in cub::, and not this one."
    fix = "Write `namespace cub = hipcub;` under `#ifdef USE_ROCM`."
    for file, space in program.uses("cub"):
        holder = space.parent
        is_first = holder and part(holder, "scope") == space
        if is_first and holder and kind(holder.parent) != "qualified_identifier":
            name = "".join(file.words_of(holder)[1:2])
            is_missed = f"{text(space)}::{name}" not in renames
            if is_missed and not name.startswith(PREFIX_FOR_32):
                needs = ("cub_namespace",)
                yield file.problem(
                    space, Code.HIPIFY_MISS, cause, fix, breaks_build=True, needs=needs
                )
