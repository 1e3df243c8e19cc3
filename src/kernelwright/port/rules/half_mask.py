"""A mask of all 32 lanes in 64 bits. It compiles, and names half of a wavefront."""

from __future__ import annotations

from collections.abc import Iterator

from kernelwright.checks import Code
from kernelwright.port.code.program import Program
from kernelwright.port.code.warp_calls import ALL_32_LANES
from kernelwright.port.lane_edits import lanes_of, mend_mask
from kernelwright.port.model import Problem

FIXED = (
    (
        "__device__ int f(int x) { return __all_sync(0xffffffffUL, x); }",
        "__device__ int f(int x) { return warp32_all_sync(0xffffffffUL, x); }",
    ),
    (
        "__device__ int f(int x) { return __shfl_down_sync(0xffffffffULL, x, warpSize / 2); }",
        "__device__ int f(int x) { return __shfl_down_sync(ALL_LANES_MASK, x, warpSize / 2); }",
    ),
)
FINE = ("__device__ int f(int x) { return __all_sync(0xffffffffffffffffULL, x); }",)


def find(program: Program) -> Iterator[Problem]:
    cause = "This mask has 64 bits, but names only lanes 0 to 31 of 64."
    for call in lanes_of(program).calls if program.platform.has_64_lanes else ():
        if call.mask_size == 8 and program.value(call.file, call.mask) == ALL_32_LANES:
            yield mend_mask(program, call, Code.WAVE_WIDTH, cause)
