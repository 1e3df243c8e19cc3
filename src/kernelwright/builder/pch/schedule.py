"""The order of the steps in the Ninja file. Ninja starts independent steps in that order."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from enum import IntEnum

from kernelwright.builder.pch.preambles import Preamble
from kernelwright.builder.pch.walk import HEAVY
from kernelwright.builder.plan import Plan, Step
from kernelwright.project.model import Source

# About the seconds that a file pays for using these libraries.
_COSTS = {
    re.compile(r"(torch|ATen)/"): 35,
    re.compile(r"(cub|hipcub|thrust|rocprim|cutlass|ck)/"): 15,
}


class _Turn(IntEnum):
    """Files that need no precompiled header fill the other cores while one is being made."""

    PRECOMPILES_WITH_GCC = 0
    PRECOMPILES_WITH_CLANG = 1
    NEEDS_NONE = 2
    FOLLOWS_CLANG = 3
    FOLLOWS_GCC = 4


def in_order(
    plan: Plan,
    steps: Sequence[Step],
    preambles: Mapping[Source, Preamble],
    seconds: Mapping[str, float],
) -> list[Step]:
    """Sort the steps by their turn, and within it the longest first."""
    unknown = [step for step in steps if step.output not in seconds]
    guesses = _guesses(plan, unknown) if unknown else {}
    longest_first = sorted(steps, key=lambda step: -seconds.get(step.output, guesses.get(step, 0)))
    compiles = ((step, step.source) for step in longest_first if step.source)
    sharing = [(step, src, preambles[src]) for step, src in compiles if src in preambles]
    turns: dict[Step, _Turn] = {}
    started: Counter[object] = Counter()
    # The largest header comes first, since its layers serve the others.
    for step, source, preamble in sorted(sharing, key=lambda each: -HEAVY[each[2].heaviest]):
        started[preamble.group(source)] += 1
        place = started[preamble.group(source)]
        if source.on_device or plan.target.clang_for(source.flags):
            # Each of the first files of a group precompiles for one of the passes.
            passes = len(plan.target.archs) + 1 if source.on_device else 1
            turns[step] = _Turn.PRECOMPILES_WITH_CLANG if place <= passes else _Turn.FOLLOWS_CLANG
        elif preamble.repays_gcc:
            turns[step] = _Turn.PRECOMPILES_WITH_GCC if place == 1 else _Turn.FOLLOWS_GCC
    return sorted(longest_first, key=lambda step: turns.get(step, _Turn.NEEDS_NONE))


def _guesses(plan: Plan, steps: Sequence[Step]) -> dict[Step, float]:
    """The seconds that each compile may take, from what it includes and from its size."""
    scan = plan.scan
    naming = {
        pattern: {file for file in scan.includes if any(map(pattern.match, scan.headers_of(file)))}
        for pattern in _COSTS
    }

    def guess(source: Source) -> float:
        reached = scan.reach(source.path)
        libraries = sum(_COSTS[p] for p, files in naming.items() if not files.isdisjoint(reached))
        size = len(scan.originals.text(scan.originals.place(source.path))) / 20_000
        # Device code is compiled twice.
        return (2 + libraries + size) * (1.5 if source.on_device else 1)

    return {step: guess(step.source) if step.source else 0.0 for step in steps}
