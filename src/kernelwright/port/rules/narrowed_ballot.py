"""A ballot or another lane mask that is cut to 32 bits."""

from __future__ import annotations

from collections.abc import Iterator

from kernelwright.checks import Code
from kernelwright.port.code.program import Program
from kernelwright.port.lane_edits import keep_to_32, lanes_of
from kernelwright.port.model import Problem

FIXED = (
    (
        "__device__ int f(int x) { return __popc(__ballot_sync(__activemask(), x)); }",
        "__device__ int f(int x) { return __popc(warp32_ballot_sync(warp32_activemask(), x)); }",
    ),
    (
        "__device__ void f(unsigned* x) { const uint32_t here = __activemask(); *x = here; }",
        "__device__ void f(unsigned* x) { const uint32_t here = warp32_activemask(); *x = here; }",
    ),
    (
        "__device__ int f() { auto here = __activemask(); return __ffs(here); }",
        "__device__ int f() { auto here = warp32_activemask(); return __ffs(here); }",
    ),
)
LEFT = (
    "__device__ void f(int x) { unsigned voters = __ballot(x > 0); }",
    "__device__ void f(int x) { unsigned voters; voters = ~__ballot(x) & x; }",
    "__device__ long f(int x) { return (unsigned int)__ballot(x); }",
    "__device__ unsigned f() { return __activemask() | warpSize; }",
)
FINE = (
    "__device__ void f(int x) { uint64_t a = __ballot(x); auto b = __ballot(x); }",
    "__device__ void f(int x) { unsigned long long int a = __ballot(x); }",
    "__device__ int f(int x) { return __popcll(__ballot(x)); }",
    "__device__ void f(int x) { unsigned half = __ballot(x) >> (__lane_id() & 32); }",
    "__device__ void f() { unsigned m; }\nuint64_t m;\n__device__ void g() { m = __ballot(1); }",
)


def find(program: Program) -> Iterator[Problem]:
    lanes = lanes_of(program)
    cause = "A lane mask is kept in 32 bits, which loses lanes 32 to 63."
    for call in lanes.calls if program.platform.has_64_lanes else ():
        if not call.gives_mask or call.result_size != 4 or call.mask_size == 4:
            continue
        if call.is_for_cuda_too and lanes.is_for_32(call.function):
            yield keep_to_32(call, Code.WAVE_WIDTH, cause)
        else:
            fix = "Keep it in a `uint64_t`, and use `__popcll` and `__ffsll` on it."
            yield call.file.problem(call.name_node, Code.WAVE_WIDTH, cause, fix)
