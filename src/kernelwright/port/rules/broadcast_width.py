"""A shuffle from a given lane with no width, in code that numbers its lanes up to 32."""

from __future__ import annotations

from collections.abc import Iterator

from kernelwright.port.code.lane_signs import Sign
from kernelwright.port.code.program import Program
from kernelwright.port.lane_edits import give_width, lanes_of
from kernelwright.port.model import Problem

FIXED = (
    (
        "__global__ void k(float* x) { x[threadIdx.x >> 5] = __shfl_sync(~0ull, *x, 0); }",
        "__global__ void k(float* x) { x[threadIdx.x >> 5] = __shfl_sync(~0ull, *x, 0, 32); }",
    ),
)
FINE = (
    "__global__ void k(float* x) { x[threadIdx.x / warpSize] = __shfl(*x, 0); }",
    "__global__ void k(float* x) { x[threadIdx.x & 31] = __shfl(*x, 0, 32); }",
)


def find(program: Program) -> Iterator[Problem]:
    lanes = lanes_of(program)
    cause = (
        "With no width this counts lanes up to 64, so every second warp of 32 reads the first's."
    )
    for call in lanes.calls if program.platform.has_64_lanes else ():
        signs = lanes.around[call.function]
        is_broadcast = call.name in ("__shfl", "__shfl_sync") and call.lacks_width
        is_for_32 = signs & (Sign.GROUPS_OF_32 | Sign.MASKS_OF_32) and Sign.WARP_SIZE not in signs
        if is_broadcast and is_for_32 and call.mask_size != 4:
            yield give_width(program, [call], cause)
