"""A vote or a mask of all 64 lanes, in code that works in warps of 32."""

from __future__ import annotations

from collections.abc import Iterator

from kernelwright.checks import Code
from kernelwright.port.code.lane_signs import Sign
from kernelwright.port.code.program import Program
from kernelwright.port.code.warp_calls import WarpCall, is_active_mask
from kernelwright.port.lane_edits import keep_to_32, lanes_of
from kernelwright.port.model import Problem

FIXED = (
    (
        "__global__ void k(int* x) { x[threadIdx.x / 32] = __any_sync(__activemask(), *x); }",
        "__global__ void k(int* x) { x[threadIdx.x / 32] = warp32_any_sync(warp32_activemask(), *x); }",
    ),
    (
        "__device__ void f(unsigned m) { __syncwarp(m); }\n__global__ void k() { f(__activemask()); }",
        "__device__ void f(unsigned m) { warp32_syncwarp(m); }\n"
        "__global__ void k() { f(warp32_activemask()); }",
    ),
)
FINE = (
    "__global__ void k(int* x) { *x = __any_sync(__activemask(), *x); }",
    "__global__ void k(int* x) { auto m = __activemask();\n"
    "x[threadIdx.x % 32] = __shfl_xor_sync(m, *x, 1); }",
)


def find(program: Program) -> Iterator[Problem]:
    lanes = lanes_of(program)
    masks = {call.mask for call in lanes.calls}
    for call in lanes.calls if program.platform.has_64_lanes else ():
        is_found_otherwise = call.mask_size == 4 or (call.gives_mask and call.result_size == 4)
        if is_found_otherwise or call.node in masks or not call.is_for_cuda_too:
            continue
        if lanes.is_for_32(call.function) and _spans_both_halves(call, lanes.around[call.function]):
            cause = f"{call.name} spans 64 lanes here, but the code around it works in warps of 32."
            yield keep_to_32(call, Code.WAVE_WIDTH, cause)


def _spans_both_halves(call: WarpCall, signs: Sign) -> bool:
    if call.is_shuffle or call.name in ("__syncwarp", "__activemask"):
        # These go wrong only once their masks meet 32-bit ones.
        return Sign.MASKS_OF_32 in signs and not is_active_mask(call.mask)
    return bool(signs & (Sign.MASKS_OF_32 | Sign.GROUPS_OF_32))
