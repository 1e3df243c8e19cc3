"""Shuffles by 16, 8, 4, 2 and 1 with no width, which reach half of a wavefront."""

from __future__ import annotations

from collections.abc import Iterator

from tree_sitter import Node

from kernelwright.port.code.file import File, Function
from kernelwright.port.code.lanes import Sign
from kernelwright.port.code.program import Program
from kernelwright.port.code.syntax import ancestors, kind, part, text
from kernelwright.port.code.warp_calls import WarpCall
from kernelwright.port.lane_edits import give_width, lanes_of
from kernelwright.port.model import Problem

_SUM = "for (int step = 16; step > 0; step /= 2) v += __shfl_down(v, step);"
_STEPS = (16, 8, 4, 2, 1)
_UNROLLED = "".join(f"v += __shfl_down(v, {step}); " for step in _STEPS)

FIXED = (
    (
        "__device__ void f(int& v) { for (int i = 1; i < 32; i *= 2) v += __shfl_up_sync(~0ull, v, i); }",
        "__device__ void f(int& v) { for (int i = 1; i < 32; i *= 2) v += __shfl_up_sync(~0ull, v, i, 32); }",
    ),
)
LEFT = (
    f"__device__ void f(int v) {{ int lane = threadIdx.x % warpSize; {_SUM} }}",
    f"__device__ void f(int v) {{ int lane = threadIdx.x % warpSize; {_UNROLLED} }}",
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
    by_function: dict[Function, list[WarpCall]] = {}
    for call in lanes.calls if program.platform.has_64_lanes else ():
        if (
            call.lacks_width
            and call.mask_size != 4
            and _is_wrong(call, lanes.around[call.function])
        ):
            by_function.setdefault(call.function, []).append(call)
    cause = "These shuffles cover 32 lanes of a 64-lane wavefront."
    for calls in by_function.values():
        for group in (*_in_loops(program, calls), *_unrolled(program, calls)):
            yield give_width(program, group, cause)


def _is_wrong(call: WarpCall, signs: Sign) -> bool:
    """Each half gets its own result, which is right where the code takes one from each."""
    if Sign.WARP_SIZE in signs:
        return True
    return "xor" not in call.name and Sign.GROUPS_OF_32 not in signs


def _in_loops(program: Program, calls: list[WarpCall]) -> Iterator[list[WarpCall]]:
    for call in calls:
        loops = (outer for outer in ancestors(call.node) if outer.type == "for_statement")
        step = text(call.operands[1])
        if any(_stops_at_16(program, call.file, loop, step) for loop in loops):
            yield [call]


def _stops_at_16(program: Program, file: File, loop: Node, step: str) -> bool:
    first, condition = part(part(loop, "initializer"), "declarator"), part(loop, "condition")
    if text(part(first, "declarator")) != step:
        return False
    start = program.value(file, part(first, "value"))
    end = kind(part(condition, "operator")), program.value(file, part(condition, "right"))
    doubles = kind(part(part(loop, "update"), "operator")) in ("*=", "<<=")
    return start == 16 or (start == 1 and doubles and end in (("<", 32), ("<=", 16)))


def _unrolled(program: Program, calls: list[WarpCall]) -> Iterator[list[WarpCall]]:
    # Shuffles under an `if` usually serve a group size that the caller chooses.
    plain = [c for c in calls if all(each.type != "if_statement" for each in ancestors(c.node))]
    steps = [program.value(call.file, call.operands[1]) for call in plain]
    if 32 not in steps:
        for index in range(len(plain)):
            if tuple(steps[index : index + 5]) in (_STEPS, _STEPS[::-1]):
                yield plain[index : index + 5]
