"""Code that is written for CUDA's warps of 32 lanes.

## What it does
Finds `warpSize`, lane masks, shuffles, votes, CUB's warp classes and cooperative groups.

## Why is this bad?
A wavefront may have 64 lanes. A 32-bit mask then does not compile, and other code gives wrong
results in silence.

## Fix
Makes each half of a wavefront one warp. All places in an extension change together, so that no part
counts 64 lanes beside one that counts 32.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from kernelwright.base.checks import Code
from kernelwright.port.code.program import Program
from kernelwright.port.lanes.analysis import LaneScope, lanes_of
from kernelwright.port.lanes.calls import PREFIX_FOR_32
from kernelwright.port.lanes.intrinsics import intrinsic_parts
from kernelwright.port.lanes.lane_use import LaneUse
from kernelwright.port.model import Listed, Problem

_CUB = "#include <cub/cub.cuh>\n"
_GROUPS = "#include <cooperative_groups.h>\nnamespace cg = cooperative_groups;\n"


def _example(code: str) -> tuple[str, str]:
    """`[old|new]` stands for each edit."""
    edit = re.compile(r"\[([^][|]*)\|([^][|]*)\]")
    return edit.sub(r"\1", code), edit.sub(r"\2", code)


FIXED = tuple(
    map(
        _example,
        (
            "__global__ void k(int* x) { int v = x[threadIdx.x];\n"
            "for (int i = [warpSize|warp32_size] / 2; i; i /= 2)\n"
            "v += [__|warp32_]shfl_down_sync(~0u, v, i);\n"
            "x[threadIdx.x / [warpSize|warp32_size]] = v; }",
            "#define FULL ~0u\n#define ANY(x) [__|warp32_]any_sync(FULL, x)\n"
            "__global__ void k(int* x) { *x = ANY(*x); }",
            "__device__ void f(unsigned mask) { [__|warp32_]syncwarp(mask); }",
            "__device__ int f(int x) { return [__|warp32_]all_sync(0xffffffffUL, x); }",
            "__device__ int f(int x) {\n"
            "return __popc([__|warp32_]ballot_sync([__|warp32_]activemask(), x)); }",
            "__device__ int f(bool x) {\n"
            "return [__|warp32_]reduce_add_sync([__|warp32_]match_any_sync(~0u, x), x); }",
            "struct Pair { int a, b; };\n__device__ Pair [__|warp32_]shfl_sync(unsigned m, Pair p, int i) {\n"
            "return {::[__|warp32_]shfl_sync(m, p.a, i), ::[__|warp32_]shfl_sync(m, p.b, i)}; }",
            "#define __shfl_up(v, i) [__|warp32_]shfl_up_sync(~0u, v, i)\n"
            "__device__ int f(int x) { return __shfl_up(x, 1); }\n#undef __shfl_up",
            "int f(const cudaDeviceProp* device) { return 4 * [|warp32_size_for(]device->warpSize[|)]; }",
            "void f(int* n) { [cudaDeviceGetAttribute|warp32_device_attribute](n, cudaDevAttrWarpSize, 0);\n"
            "cudaDeviceGetAttribute(n + 1, cudaDevAttrMultiProcessorCount, 0); }",
            "__device__ int f(int t, int* x) { return min(t<[warpSize|warp32_size], *x>(3)); }",
            "__device__ bool f(int t) { return t > ::[warpSize|warp32_size]; }",
            "__device__ int f() { return ::[warpSize|warp32_size]; }",
            "__device__ int f(int warpSize) { return warpSize; }\n"
            "__device__ int g() { return f([warpSize|warp32_size]); }",
            "#define FAST 0\n__device__ int f(int x) {\n#if FAST\nreturn x % [warpSize|warp32_size];\n"
            "#else\nreturn [__|warp32_]any_sync(~0u, x);\n#endif\n}",
            f"{_CUB}__global__ void k(int* x) {{ typedef cub::WarpReduce<int[|, 32]> WarpReduce;\n"
            "__shared__ WarpReduce::TempStorage held; *x = WarpReduce(held).Sum(*x); }",
            f"{_CUB}using cub::WarpScan;\n__global__ void k(int* x) {{\n"
            "__shared__ cub::WarpScan<decltype(1 > 0)[|, 32]>::TempStorage others[4];\n"
            "typedef WarpScan<int[|, 32]> WarpScan; __shared__ WarpScan::TempStorage held;\n"
            "WarpScan(held).InclusiveSum(*x, *x); }",
            f"{_CUB}using Load = cub::WarpLoad<int, 4[|, cub::WARP_LOAD_DIRECT, 32]>;",
            f"{_CUB}__device__ int f(int x) {{ return cub::[|warp32_]ShuffleIndex<32>(x, 0, ~0u); }}",
            f"{_GROUPS}__device__ int f(int x) {{ return cg::[|warp32_]coalesced_threads().shfl(x, 0); }}",
            f"{_GROUPS}__device__ int f(cg::[|warp32_]thread_block_tile<8> t) {{ return t.ballot(1); }}",
        ),
    )
)
LEFT = (
    "struct Plan { int warpSize; };\ncudaDeviceProp get();\nint f() { auto p = get(); return p.warpSize; }",
    "#define SHUFFLE(way, v) __shfl_##way##_sync(~0u, v, 1)",
    f"{_CUB}using Sum = cub::WarpReduce<int, 24>;",
    f"{_CUB}__device__ void f(int* x, int (&items)[2]) {{ cub::LoadDirectWarpStriped(0, x, items); }}",
)
FINE = (
    "template <typename T> struct Traits { static constexpr int warpSize = 16; };\n"
    "__device__ int f() { return Traits<int>::warpSize; }",
    "struct Plan { int warpSize; __device__ int lane(); };\n"
    "__device__ int Plan::lane() { return threadIdx.x % warpSize; }\n"
    "struct Wider : Plan { __device__ int warp() { return threadIdx.x / warpSize; } };",
    "namespace half { constexpr int warpSize = 16; }\n"
    "namespace half { __device__ int lane() { return threadIdx.x % warpSize; } }",
    "__device__ int f(int x) { return __shfl_xor_sync(__activemask(), x, 1); }",
    "__device__ int f(int x) { return __shfl_down_sync(~0ull, x, warpSize / 2); }",
    "#ifdef USE_ROCM\n#define FULL ~0ull\n#else\n#define FULL ~0u\n#endif\n"
    "__device__ int f(int x) { return __any_sync(FULL, x); }",
    "#ifdef USE_ROCM\n#define SHUFFLE(x) __shfl(x, 0)\n#else\n"
    "#define SHUFFLE(x) __shfl_sync(~0u, x, 0)\n#endif\n"
    "__device__ int f(int x) { return SHUFFLE(x) % warpSize; }",
    "struct Plan { int warpSize; int lanes() { return warpSize; } };\n"
    "int f(Plan plan) { return plan.warpSize; }",
)


def find(program: Program) -> Iterator[Problem]:
    for scope in lanes_of(program).scopes:
        if scope.wave64 is None:
            yield from filter(None, (_problem(program, scope, use) for use in scope.uses))
            yield from _beside_bundled_code(program, scope)


def _problem(program: Program, scope: LaneScope, use: LaneUse) -> Problem | None:
    breaks_build = use.code is Code.WAVE_MASK
    is_listed = breaks_build or (use.cause and program.platform.has_64_lanes)
    if not (is_listed or use.edits):
        return None
    problem = use.file.problem(
        use.start,
        use.code,
        use.cause or f"{use.name} goes by the lanes of a wavefront, and not of a warp.",
        use.fix,
        *use.edits,
        breaks_build=breaks_build,
        needs=(use.part,) if use.part else (),
    )
    listed = Listed.UNTIL_FIXED if is_listed else Listed.NEVER
    return replace(problem, listed=listed, group=scope.group if use.edits else "")


def _beside_bundled_code(program: Program, scope: LaneScope) -> Iterator[Problem]:
    ported = (
        (f, n.start_byte) for f, n in program.mentions(f"{PREFIX_FOR_32}.*") if f in scope.files
    )
    first = next(ported, None) or next(((p.file, p.start) for p in scope.uses), None)
    if not (first and program.platform.has_64_lanes):
        return
    names = ("warpSize", *(name for name in intrinsic_parts() if name != "__syncwarp"))
    if name := next((each for each in names if each in program.bundled_words()), None):
        cause = (
            f"A bundled header has {name}, which goes by 64 lanes, but this code has warps of 32."
        )
        fix = (
            "If your kernels call that code, port it too: port.fix does not edit bundled projects."
        )
        yield first[0].problem(first[1], Code.WAVE_WIDTH, cause, fix)
