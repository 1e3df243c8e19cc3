"""`cudaOccupancyMaxPotentialBlockSize` for a kernel that has `__launch_bounds__`.

## What it does
Finds such a call whose last argument does not keep the block within the kernel's bound, where
that bound is a constant. A block size that is never used, or is changed afterwards, is left alone.

## Why is this bad?
CUDA suggests no more threads than the bound. HIP ignores it and rounds up to whole wavefronts, so
it may suggest 1,024, and the launch is then refused.
"""

from __future__ import annotations

from collections.abc import Iterator
from math import ceil

from tree_sitter import Node

from kernelwright.base.checks import Code
from kernelwright.port.code.file import File, Function
from kernelwright.port.code.program import Program
from kernelwright.port.code.syntax import arguments, call_of, enclosing, kind, part, text
from kernelwright.port.code.values import cast_parts
from kernelwright.port.code.writes import write_of
from kernelwright.port.model import Problem

_KERNEL = "__global__ void __launch_bounds__(256) k() {}\n"
_ASK = "void launch() { int grid, block;\ncudaOccupancyMaxPotentialBlockSize(&grid, &block, "
_LAUNCH = "\nk<<<grid, block>>>(); }"

LEFT = (
    _KERNEL + _ASK + "k);" + _LAUNCH,
    _KERNEL + _ASK + "(const void*)k, 0, 512);" + _LAUNCH,
    "__launch_bounds__(96, 2) __global__ void k() {}\n" + _ASK + "k, 0, 96);" + _LAUNCH,
    "constexpr int kThreads = 128;\n"
    "template <typename T> __global__ void __launch_bounds__((kThreads) * 2) k(T*) {}\n"
    + _ASK
    + "&k<float>, 0, 0);\nk<float><<<grid, block>>>(nullptr); }",
)
FINE = (
    _KERNEL + _ASK + "k, 0, 256);" + _LAUNCH,
    _KERNEL + "int most();\n" + _ASK + "k, 0, most());" + _LAUNCH,
    _KERNEL + _ASK + "k); if (block > 256) block = 256;" + _LAUNCH,
    _KERNEL + _ASK + "k);\nk<<<grid, min(block, 256)>>>(); }",
    _KERNEL + _ASK + "k);\nk<<<grid, 256>>>(); }",
    "__global__ void __launch_bounds__(1024) k() {}\n" + _ASK + "k);" + _LAUNCH,
    "__global__ void k() {}\n" + _ASK + "k);" + _LAUNCH,
)

_LARGEST_BLOCK = 1024


def find(program: Program) -> Iterator[Problem]:
    lanes = program.platform.most_lanes
    for file, name in program.uses("(cuda|hip)OccupancyMaxPotentialBlockSize(WithFlags)?"):
        given = arguments(call_of(name))
        if len(given) < 3 or not _is_used_as_given(file, given[1]):
            continue
        bound = _bound_of(program, file, given[2])
        limit = program.value(file, given[4]) if len(given) > 4 else 0
        if bound is None or limit is None:
            continue
        suggested = min(ceil(limit / lanes) * lanes or _LARGEST_BLOCK, _LARGEST_BLOCK)
        if suggested > bound:
            cause = (
                f"HIP's {text(name)} ignores the kernel's __launch_bounds__({bound}), and may "
                f"suggest {suggested:,} threads. A launch with that many is refused."
            )
            fix = (
                f"Pass {bound} as its fifth argument, the largest block size."
                if bound % lanes == 0
                else f"Lower the block size that it gives to at most {bound}."
            )
            yield file.problem(name, Code.HIP_DIFFERS, cause, fix)


def _is_used_as_given(file: File, pointer: Node) -> bool:
    """Whether the block size that it stores there is used, and is not lowered first."""
    if pointer.type != "pointer_expression" or kind(part(pointer, "argument")) != "identifier":
        return True
    function, name = file.function_at(pointer), text(part(pointer, "argument"))
    later = list(file.nodes(name, pointer.end_byte, function.end))
    return bool(later) and not any(_may_lower(each) for each in later)


def _may_lower(use: Node) -> bool:
    callee = text(part(enclosing(use, "call_expression"), "function")).partition("<")[0]
    is_chosen_from = enclosing(use, "conditional_expression") or callee.endswith(("min", "clamp"))
    return bool(is_chosen_from or write_of(use, through_elements=False))


def _bound_of(program: Program, user: File, kernel: Node) -> int | None:
    """None unless every kernel of that name has the same, known bound."""
    bounds = {
        _declared_bound(program, file, function)
        for file, function in program.functions.get(_name_in(program, user, kernel), ())
        if file in user.companions
    }
    return bounds.pop() if len(bounds) == 1 else None


def _name_in(program: Program, file: File, kernel: Node) -> str:
    """The name in `k`, `&ns::k<4>` or a cast of one, or in the `auto` variable that holds that."""
    if kernel.type == "identifier" and (variable := program.variable(file, kernel)):
        kernel = variable.value or kernel
    if cast := cast_parts(kernel):
        kernel = cast[1]
    return text(kernel).partition("<")[0].rpartition("::")[2].strip("(&) \n")


def _declared_bound(program: Program, file: File, kernel: Function) -> int | None:
    children = kernel.node.children if kernel.node else ()
    bounds = next((each for each in children if each.type == "launch_bounds"), None)
    return program.value(file, bounds.named_child(0)) if bounds else None
