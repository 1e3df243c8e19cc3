"""The order of the steps in the Ninja file. Ninja starts independent steps in that order."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from enum import IntEnum

from kernelwright.builder.pch.child.compiling import policy
from kernelwright.builder.pch.child.compiling.protocol import PchRequest
from kernelwright.builder.pch.preambles import sharing_group
from kernelwright.builder.pch.walk import HEAVY
from kernelwright.builder.plan import Plan, Step
from kernelwright.project.model import Source

# About the seconds that a file pays for using these libraries.
_COSTS = {
    re.compile(r"(torch|ATen)/"): 35,
    re.compile(r"(cub|hipcub|thrust|rocprim|cutlass|ck)/"): 15,
}


class _Turn(IntEnum):
    """Files that need no PCH fill the other cores while one is being made."""

    PRECOMPILES_WITH_GCC = 0
    PRECOMPILES_WITH_CLANG = 1
    NEEDS_NONE = 2
    FOLLOWS_CLANG = 3
    FOLLOWS_GCC = 4


def in_order(
    plan: Plan,
    steps: Sequence[Step],
    requests: Mapping[Source, PchRequest],
    seconds: Mapping[str, float],
) -> list[Step]:
    """Sort the steps by their turn, and within it the longest first."""
    unknown = [step for step in steps if step.output not in seconds]
    expected = {**_estimates(plan, unknown), **seconds} if unknown else seconds
    longest_first = sorted(steps, key=lambda step: -expected[step.output])
    compiles = ((step, step.source) for step in longest_first if step.source)
    asking = [(step, source, requests[source]) for step, source in compiles if source in requests]
    # The largest header comes first, since the lower PCHs of its chain serve the others.
    asking.sort(key=lambda each: -HEAVY[each[2].preamble.heaviest])
    turns: dict[Step, _Turn] = {}
    started: Counter[object] = Counter()
    for step, source, request in asking:
        group = sharing_group(source, request.preamble)
        place = started[group] = started[group] + 1
        if source.on_device or plan.target.clang_for(source.flags):
            # Each of the first files of a group precompiles for one of the passes.
            passes = len(plan.target.archs) + 1 if source.on_device else 1
            turns[step] = _Turn.PRECOMPILES_WITH_CLANG if place <= passes else _Turn.FOLLOWS_CLANG
        elif policy.pays_in_this_build(request, is_clang=False):
            turns[step] = _Turn.PRECOMPILES_WITH_GCC if place == 1 else _Turn.FOLLOWS_GCC
    return sorted(longest_first, key=lambda step: turns.get(step, _Turn.NEEDS_NONE))


def _estimates(plan: Plan, steps: Sequence[Step]) -> dict[str, float]:
    """The seconds that each compile may take, from what it includes and from its size."""
    scan = plan.scan
    naming = {
        pattern: {file for file in scan.includes if any(map(pattern.match, scan.headers_of(file)))}
        for pattern in _COSTS
    }

    def estimate(source: Source) -> float:
        reached = scan.reach(source.path)
        libraries = sum(_COSTS[p] for p, files in naming.items() if not files.isdisjoint(reached))
        size = len(scan.originals.text(scan.originals.place(source.path))) / 20_000
        # Device code is compiled twice.
        return (2 + libraries + size) * (1.5 if source.on_device else 1)

    return {step.output: estimate(step.source) if step.source else 0.0 for step in steps}
