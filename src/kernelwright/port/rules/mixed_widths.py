"""Threads that are counted off in 32s, in code that goes by the size of the warp."""

from __future__ import annotations

from collections.abc import Iterator

from kernelwright.checks import Code
from kernelwright.port.code.lane_signs import Sign
from kernelwright.port.code.program import Program
from kernelwright.port.lane_edits import CHOOSE_ONE_WIDTH, lanes_of
from kernelwright.port.model import Problem

LEFT = (
    "__device__ int sum(int v) { return v + __shfl_xor(v, warpSize / 2); }\n"
    "constexpr int kWarp = 32;\n"
    "__global__ void k(int* x) { x[threadIdx.x / kWarp] = sum(x[threadIdx.x % kWarp]); }",
)
FINE = (
    "__device__ int sum(int v) { return v + __shfl_xor(v, warpSize / 2); }\n"
    "__global__ void k(int* x) { x[threadIdx.x / warpSize] = sum(*x); }\n"
    "__global__ void other(int* x) { x[threadIdx.x / 32] = 0; }",
)


def find(program: Program) -> Iterator[Problem]:
    lanes, seen = lanes_of(program), set()
    cause = "Threads are counted off in warps of 32 here, but this code also goes by a warp of 64."
    for file, split in lanes.splits if program.platform.has_64_lanes else ():
        function = file.function_at(split)
        if Sign.WARP_SIZE | Sign.SPANS_THE_WARP in lanes.within[function] and function not in seen:
            seen.add(function)
            yield file.problem(split, Code.WAVE_WIDTH, cause, CHOOSE_ONE_WIDTH)
