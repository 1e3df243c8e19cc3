"""One of CUB's warp-wide classes with no width: 32 threads in CUB, and 64 in hipCUB."""

from __future__ import annotations

from collections.abc import Iterator

from kernelwright.checks import Code
from kernelwright.port.code.lane_signs import Sign
from kernelwright.port.code.program import Program
from kernelwright.port.code.syntax import after, arguments, text
from kernelwright.port.lane_edits import lanes_of
from kernelwright.port.model import Problem

FIXED = (
    (
        "#include <cub/cub.cuh>\n"
        "__global__ void k(int* x) { using Sum = cub::WarpReduce<int>; x[threadIdx.x / 32] = 0; }",
        "#include <cub/cub.cuh>\n"
        "__global__ void k(int* x) { using Sum = cub::WarpReduce<int, 32>; x[threadIdx.x / 32] = 0; }",
    ),
)
FINE = (
    "__global__ void k(int* x) { cub::WarpScan<int, 32> scan; x[threadIdx.x / 32] = 0; }",
    "__global__ void k(int* x) { cub::WarpScan<int> scan; x[threadIdx.x / warpSize] = 0; }",
)

# How many template arguments come before the width.
_BEFORE_WIDTH = {
    "WarpReduce": 1,
    "WarpScan": 1,
    "WarpExchange": 2,
    "WarpMergeSort": 2,
    "WarpLoad": 3,
    "WarpStore": 3,
}


def find(program: Program) -> Iterator[Problem]:
    if not program.platform.has_64_lanes:
        return
    around = lanes_of(program).around
    for file, name in program.uses(_BEFORE_WIDTH.__contains__):
        given, function = arguments(name.parent), file.function_at(name)
        if len(given) != _BEFORE_WIDTH[text(name)]:
            continue
        # A type that is named outside any function may serve all of the file's.
        signs = Sign.NONE
        for user in file.functions if function is file.outside else [function]:
            signs |= around[user]
        if signs & (Sign.GROUPS_OF_32 | Sign.MASKS_OF_32) and Sign.WARP_SIZE not in signs:
            cause = f"{text(name)} with no width spans 64 lanes, but this code has warps of 32."
            fix = f"Give the width: `{text(name)}<{', '.join(map(text, given))}, 32>`."
            yield file.problem(name, Code.WAVE_WIDTH, cause, fix, after(given[-1], ", 32"))
