"""A reduction that reaches half of a wavefront, in code that needs all of it or each half."""

from __future__ import annotations

from collections.abc import Iterator

from kernelwright.port.code.lane_signs import Sign
from kernelwright.port.code.program import Program
from kernelwright.port.code.reductions import STEPS
from kernelwright.port.code.warp_calls import WarpCall
from kernelwright.port.lane_edits import give_width, lanes_of
from kernelwright.port.model import Problem

_SUM = "for (int step = 16; step > 0; step /= 2) v += __shfl_down(v, step);"
_UNROLLED = "".join(f"v += __shfl_down(v, {step}); " for step in STEPS)

FIXED = (
    (
        "__device__ void f(int& v) { for (int i = 1; i < 32; i *= 2) v += __shfl_up_sync(~0ull, v, i); }",
        "__device__ void f(int& v) { for (int i = 1; i < 32; i *= 2) v += __shfl_up_sync(~0ull, v, i, 32); }",
    ),
)
LEFT = (
    f"__device__ void f(int v) {{ int lane = threadIdx.x % warpSize; {_SUM} }}",
    f"__device__ void f(int v) {{ int lane = threadIdx.x % warpSize; {_UNROLLED} }}",
    "__device__ void f(int v) { int lane = threadIdx.x % warpSize;\n"
    "for (int i = 0; i < 5; i++) v += __shfl_xor(v, 1 << i); }",
    "#define WARP 32\n__device__ void f(int v) { int lane = threadIdx.x % warpSize;\n"
    "for (int i = WARP / 2; i; i >>= 1) { v += __shfl_xor(v, i); } }",
)
FINE = (
    f"__device__ void f(int v) {{ int lane = threadIdx.x % 32; {_SUM} }}",
    f"__device__ void f(int v) {{ {_SUM.replace('step);', 'step, 32);')} }}",
    f"__device__ void f(int v) {{ {_SUM.replace('16', 'warpSize / 2')} }}",
    f"__device__ void f(int v) {{ {_SUM.replace('down', 'xor')} }}",
    f"__device__ void f(int v) {{ v += __shfl_down(v, 32); {_UNROLLED} }}",
    f"__device__ void f(int v) {{ {_UNROLLED.replace('v +=', 'if (group > 1) v +=')} }}",
)


def find(program: Program) -> Iterator[Problem]:
    lanes = lanes_of(program)
    cause = "These shuffles cover 32 lanes of a 64-lane wavefront."
    for calls in lanes.reductions_over_32 if program.platform.has_64_lanes else ():
        first = calls[0]
        if first.mask_size != 4 and _is_wrong(first, lanes.around[first.function]):
            yield give_width(program, calls, cause)


def _is_wrong(call: WarpCall, signs: Sign) -> bool:
    """Each half gets its own result, which is right where the code takes one from each."""
    if Sign.WARP_SIZE in signs:
        return True
    return "xor" not in call.name and Sign.GROUPS_OF_32 not in signs
