"""A 32-bit lane mask in a `*_sync` intrinsic, which HIP refuses."""

from __future__ import annotations

from collections.abc import Iterator

from kernelwright.checks import Code
from kernelwright.diagnose.wording import SHORT_MASK
from kernelwright.port.code.program import Program
from kernelwright.port.lane_edits import lanes_of, mend_mask
from kernelwright.port.model import Problem

_SUM = (
    "__global__ void k(int v) {\n"
    "for (int i = warpSize / 2; i; i /= 2) v += __shfl_down_sync(0xffffffff, v, i);"
)
_TOLD_BY_HOST = (
    "__global__ void k(int v, int n) {{ v += __shfl_down_sync({}, v, n / 2); }}\n"
    "void launch(cudaDeviceProp device) {{ int n = device.warpSize; k<<<1, 256>>>(1, n); }}"
)
_TILED = "constexpr int kWarpTile = 64;\n__device__ int f() {{ return {}(~0u, kWarpTile, 0); }}"
_PER_WARP = " __shared__ int sums[32]; sums[threadIdx.x / warpSize] = v; }"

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
    (_SUM + _PER_WARP, _SUM.replace("0xffffffff", "ALL_LANES_MASK") + _PER_WARP),
    (_TOLD_BY_HOST.format("~0u"), _TOLD_BY_HOST.format("ALL_LANES_MASK")),
    (_TILED.format("__shfl_sync"), _TILED.format("warp32_shfl_sync")),
)
LEFT = (
    "__device__ int f(int x) { return __shfl_xor_sync(~0u, x, 1) + warpSize; }\n"
    "__global__ void k(int* x) { *x = f(*x); }\n"
    "void launch(int* x) { k<<<1, 32>>>(x); }",
    f"#define THREADS 32\n{_SUM} }}\nvoid launch() {{ dim3 block(THREADS); k<<<1, block>>>(1); }}",
    f"constexpr int kBlock = 96;\n{_SUM} }}\nvoid launch() {{ k<<<1, kBlock>>>(1); }}",
    f"{_SUM} __shared__ int held[32]; int lane = threadIdx.x % warpSize; held[lane] = v; }}",
    f"{_SUM.replace('warpSize / 2', '16')} if (threadIdx.x % warpSize) return; }}",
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
