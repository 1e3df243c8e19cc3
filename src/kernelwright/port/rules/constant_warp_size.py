"""`warpSize` where a compile-time constant is needed.

## What it does
Finds it in array sizes, template arguments and the like, and finds `__AMDGCN_WAVEFRONT_SIZE`.

## Why is this bad?
HIP 6 allowed this. Since HIP 7 it does not compile.
"""

from __future__ import annotations

from collections.abc import Iterator

from kernelwright.base.checks import Code
from kernelwright.knowledge.shared_messages import USE_OWN_CONSTANT
from kernelwright.port.code.program import Program
from kernelwright.port.code.syntax import text
from kernelwright.port.lanes.warp_size import constant_uses
from kernelwright.port.model import Problem

LEFT = (
    "__global__ void k() { __shared__ float held[2 * warpSize]; }",
    "constexpr int kLanes = warpSize;",
    "#define LANES warpSize\ntemplate <typename T, int N> struct Tile {};\n"
    "__global__ void k() { Tile<float, LANES> tile; }",
    "__global__ void __launch_bounds__(warpSize * 4) k() {}",
    "__global__ void k() { static_assert(warpSize == 64); }",
    "__global__ void k() { if constexpr (warpSize == 64) {} }",
    "__global__ void k() { const int lanes = warpSize; __shared__ float held[lanes]; }",
    "template <int N = warpSize> struct Tile {};\nTile<> tile;",
    "enum { kLanes = warpSize };",
    "__device__ int lanes() { return __AMDGCN_WAVEFRONT_SIZE; }",
)
FINE = (
    "__global__ void k(int* x) { const int n = warpSize; x[n] = __any_sync(~0ull, x[warpSize]); }",
    "constexpr int warpSize = 32;\n__global__ void k() { __shared__ float held[warpSize]; }",
)


def find(program: Program) -> Iterator[Problem]:
    fails = program.platform.hip >= (7, 0)
    for file, name in constant_uses(program):
        cause = "warpSize is used as a compile-time constant, but since HIP 7 it is not one."
        yield file.problem(name, Code.WAVE_SIZE, cause, USE_OWN_CONSTANT, breaks_build=fails)
    for file, name in program.uses("__AMDGCN_WAVEFRONT_SIZE(__)?"):
        cause = f"HIP 7 no longer defines {text(name)}."
        yield file.problem(name, Code.WAVE_SIZE, cause, USE_OWN_CONSTANT, breaks_build=fails)
