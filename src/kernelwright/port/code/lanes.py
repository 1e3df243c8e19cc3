"""How many lanes each function takes a warp to have."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from tree_sitter import Node

from kernelwright.port.code.file import File, Function
from kernelwright.port.code.lane_signs import (
    Sign,
    arrays_for_32_lanes,
    own_signs,
    signs_in_launches,
    splits_by_32,
)
from kernelwright.port.code.program import Program
from kernelwright.port.code.reductions import reductions_over_32
from kernelwright.port.code.references import references
from kernelwright.port.code.warp_calls import WarpCall, warp_calls

Signs = Mapping[Function, Sign]


@dataclass(frozen=True)
class Lanes:
    calls: list[WarpCall]
    reductions_over_32: list[list[WarpCall]]
    # Each place where a thread's number is divided by 32, or each lane sets one of 32 items.
    splits: list[tuple[File, Node]]
    # The signs in each function and in all that it calls.
    within: Signs
    # Those too of all that calls it, up to the kernels.
    around: Signs

    def is_for_32(self, function: Function) -> bool:
        """Whether nothing that runs along with the function knows of a wider warp."""
        return not self.around[function] & (Sign.WARP_SIZE | Sign.MASKS_OF_64)


def study_lanes(program: Program) -> Lanes:
    calls = list(warp_calls(program))
    reductions = list(reductions_over_32(program, calls))
    splits = [*splits_by_32(program), *arrays_for_32_lanes(program)]
    own: dict[Function, Sign] = defaultdict(lambda: Sign.NONE)
    for function, sign in own_signs(program, calls):
        own[function] |= sign
    for first, *_ in reductions:
        own[first.function] |= Sign.NUMBER_32
    for file, split in splits:
        own[file.function_at(split)] |= Sign.GROUPS_OF_32 | Sign.NUMBER_32
    launches = signs_in_launches(program)
    callers, callees = defaultdict(list), defaultdict(list)
    for caller, name in references(program):
        own[name] |= launches.get((caller, name.name), Sign.NONE)
        if caller.is_for_host:
            # A launch may size its blocks by 32. Its other kernels say nothing of this one.
            own[name] |= own[caller] & Sign.NUMBER_32
        else:
            callers[name].append(caller)
            callees[caller].append(name)
    within = _spread(own, callers)
    return Lanes(calls, reductions, splits, within, _spread(within, callees))


def _spread(signs: Signs, edges: Mapping[Function, list[Function]]) -> Signs:
    spread = defaultdict(lambda: Sign.NONE, signs)
    pending = list(signs)
    while pending:
        function = pending.pop()
        for other in edges.get(function, ()):
            if spread[function] not in spread[other]:
                spread[other] |= spread[function]
                pending.append(other)
    return spread
