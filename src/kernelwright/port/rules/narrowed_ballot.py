"""A ballot or another lane mask that is cut to 32 bits.

## What it does
In an extension that is written for 64 lanes, finds a mask that is stored in or used as 32 bits.

## Why is this bad?
Lanes 32 to 63 are dropped, with no warning from the compiler.
"""

from __future__ import annotations

from collections.abc import Iterator

from kernelwright.base.checks import Code
from kernelwright.port.code.program import Program
from kernelwright.port.lanes.analysis import lanes_of
from kernelwright.port.lanes.intrinsics import NARROWED_MASK
from kernelwright.port.model import Problem

LEFT = (
    "__device__ void f(int x) { unsigned voters = __ballot_sync(~0ull, x > 0); }",
    "__device__ void f(int x) { unsigned voters; voters = ~__ballot_sync(~0ull, x) & x; }",
    "__device__ long f(int x) { return (unsigned int)__ballot_sync(~0ull, x); }",
    "__device__ int f() { auto here = __ballot_sync(~0ull, 1); return __popc(here); }",
)
FINE = (
    "__device__ void f(int x) { uint64_t a = __ballot_sync(~0ull, x); auto b = __activemask(); }",
    "__device__ int f(int x) { return __popcll(__ballot_sync(~0ull, x)); }",
    "__device__ void f(int x) { unsigned half = __ballot_sync(~0ull, x) >> (threadIdx.y & 1) * 32; }",
    "__device__ void f() { unsigned m; }\n__device__ uint64_t m;\n"
    "__device__ void g() { m = __ballot_sync(~0ull, 1); }",
)


def find(program: Program) -> Iterator[Problem]:
    for call, scope in lanes_of(program).unported_calls() if program.platform.has_64_lanes else ():
        if call.gives_narrowed_mask and call.mask_size != 4:
            fix = f"Keep it in a `uint64_t`, and use `__popcll` and `__ffsll` on it. {scope.why_not_ported}"
            yield call.file.problem(call.name_node, Code.WAVE_WIDTH, NARROWED_MASK, fix)
