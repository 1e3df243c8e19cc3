"""Finds warp reductions over 32 lanes: shuffles by 16, 8, 4, 2 and 1."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from tree_sitter import Node

from kernelwright.base.graphs import grouped
from kernelwright.port.code.control_flow import counter_of
from kernelwright.port.code.program import Program
from kernelwright.port.code.syntax import ancestors, enclosing, kind, part, text
from kernelwright.port.lanes.calls import WarpCall

_STEPS = (16, 8, 4, 2, 1)
# The start and the condition of a loop that runs five times.
_FIVE_ROUNDS = ((0, "<", 5), (0, "<=", 4), (4, ">=", 0), (4, ">", -1))


def reductions_over_32(program: Program, calls: Iterable[WarpCall]) -> Iterator[list[WarpCall]]:
    """The shuffles of each reduction: one in a loop, or five in a row."""
    for shuffles in grouped((call.function, call) for call in calls if call.lane).values():
        for call in shuffles:
            loops = (outer for outer in ancestors(call.node) if outer.type == "for_statement")
            if any(_stops_at_16(program, call, loop) for loop in loops):
                yield [call]
        yield from _unrolled(program, shuffles)


def _stops_at_16(program: Program, call: WarpCall, loop: Node) -> bool:
    counter, first = counter_of(loop)
    step, condition = text(call.lane), part(loop, "condition")
    shifted = re.fullmatch(r"\(?(?:1u?\s*<<|16u?\s*>>)\s*(\w+)\)?", step)
    if counter != (shifted[1] if shifted else step):
        return False
    start = program.value(call.file, first)
    end = kind(part(condition, "operator")), program.value(call.file, part(condition, "right"))
    if shifted:
        return (start, *end) in _FIVE_ROUNDS
    doubles = kind(part(part(loop, "update"), "operator")) in ("*=", "<<=")
    return start == 16 or (start == 1 and doubles and end in (("<", 32), ("<=", 16)))


def _unrolled(program: Program, calls: list[WarpCall]) -> Iterator[list[WarpCall]]:
    # Shuffles under an `if` usually serve a group size that the caller chooses.
    plain = [call for call in calls if not enclosing(call.node, "if_statement")]
    steps = [program.value(call.file, call.lane) for call in plain]
    if 32 not in steps:
        for index in range(len(plain)):
            if tuple(steps[index : index + 5]) in (_STEPS, _STEPS[::-1]):
                yield plain[index : index + 5]
