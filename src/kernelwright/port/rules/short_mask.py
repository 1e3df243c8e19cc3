"""A mask of 32 lanes, in an extension that is written for 64 lanes elsewhere.

## What it does
Finds a `_sync` function whose mask has 32 bits, or only the lower 32 set.

## Why is this bad?
HIP does not compile a 32-bit mask. A half-set one leaves out lanes 32 to 63.
"""

from __future__ import annotations

from collections.abc import Iterator

from kernelwright.base.checks import Code
from kernelwright.knowledge.shared_messages import SHORT_MASK
from kernelwright.port.code.program import Program
from kernelwright.port.lanes.analysis import lanes_of
from kernelwright.port.lanes.intrinsics import HALF_MASK
from kernelwright.port.model import Problem

_FOR_64 = "__device__ int g(int x) { return __any_sync(~0ull, x); }\n"

LEFT = (
    f"{_FOR_64}__device__ int f(int x) {{ return __shfl_down_sync(0xffffffff, x, 1); }}",
    f"{_FOR_64}__device__ void f(unsigned mask) {{ __syncwarp(mask); }}",
    f"{_FOR_64}__device__ int f(int x) {{ return __all_sync(0xffffffffUL, x); }}",
    "constexpr int kWaveSize = 64;\n__device__ int f() { return __shfl_sync(~0u, kWaveSize, 0); }",
)
FINE = (
    f"{_FOR_64}template <typename M> __device__ int f(M m, int x) {{ return __shfl_sync(m, x, 0); }}",
    "__device__ int f(int x) { return __all_sync(0xffffffffffffffffULL, x); }",
)


def find(program: Program) -> Iterator[Problem]:
    for call, scope in lanes_of(program).unported_calls():
        fix = f"On ROCm pass a mask of 64 bits: `~0ull` names all lanes. {scope.why_not_ported}"
        if call.mask_size == 4:
            yield call.file.problem(
                call.name_node, Code.WAVE_MASK, SHORT_MASK, fix, breaks_build=True
            )
        elif call.has_half_mask and program.platform.has_64_lanes:
            yield call.file.problem(call.name_node, Code.WAVE_WIDTH, HALF_MASK, fix)
