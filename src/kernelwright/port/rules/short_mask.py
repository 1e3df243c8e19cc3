"""A 32-bit lane mask in a `*_sync` intrinsic, which HIP refuses."""

from __future__ import annotations

from collections.abc import Iterator

from kernelwright.checks import Code
from kernelwright.diagnose.wording import SHORT_MASK
from kernelwright.port.code.program import Program
from kernelwright.port.lane_edits import lanes_of, mend_mask
from kernelwright.port.model import Problem

FIXED = (
    (
        "__global__ void k(int* x) { *x = __shfl_down_sync(0xffffffff, *x, 1); }",
        "__global__ void k(int* x) { *x = warp32_shfl_down_sync(0xffffffff, *x, 1); }",
    ),
    (
        "#define FULL ~0u\n#define ANY(x) __any_sync(FULL, x)",
        "#define FULL ~0u\n#define ANY(x) warp32_any_sync(FULL, x)",
    ),
    (
        "__device__ void f(unsigned mask) { __syncwarp(mask); }",
        "__device__ void f(unsigned mask) { warp32_syncwarp(mask); }",
    ),
    (
        "__device__ int f(int x) { return __shfl_xor_sync(uint32_t(-1), x, warpSize / 2); }",
        "__device__ int f(int x) { return __shfl_xor_sync(ALL_LANES_MASK, x, warpSize / 2); }",
    ),
)
LEFT = (
    "__device__ int f(int x) { return __shfl_xor_sync(~0u, x, 1) + warpSize; }\n"
    "__global__ void k(int* x) { *x = f(*x); }\n"
    "void launch(int* x) { k<<<1, 32>>>(x); }",
)
FINE = (
    "__device__ int f(int x) { return __shfl_sync(~0ull, x, 0); }",
    "template <typename M> __device__ int f(M mask, int x) { return __shfl_sync(mask, x, 0); }",
    "#ifdef USE_ROCM\n#define FULL ~0ull\n#else\n#define FULL ~0u\n#endif\n"
    "__device__ int f(int x) { return __any_sync(FULL, x); }",
    "#define __shfl_sync(m, x, i) __shfl(x, i)\n__device__ int f() { return __shfl_sync(1, 2, 3); }",
)


def find(program: Program) -> Iterator[Problem]:
    for call in lanes_of(program).calls:
        if call.mask_size == 4:
            yield mend_mask(program, call, Code.WAVE_MASK, SHORT_MASK, breaks_build=True)
