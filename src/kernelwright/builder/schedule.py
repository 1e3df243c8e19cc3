"""The order of the steps in the Ninja file."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

from kernelwright.builder.plan import Plan, Step
from kernelwright.builder.preambles import Preamble
from kernelwright.project.model import Source


def longest_first(
    plan: Plan,
    steps: Sequence[Step],
    preambles: Mapping[Source, Preamble],
    seconds: Mapping[str, float],
) -> list[Step]:
    """Sort the steps by expected time. Ninja starts independent steps in the order of its file."""
    started: Counter[object] = Counter()

    def estimate(step: Step) -> float:
        if step.source is None:
            return 0.0
        preamble = preambles.get(step.source)
        if preamble and preamble.peers > 1 and step.source.on_device:
            # The first files of a group each precompile one pass's header, and the rest wait for them.
            group = preamble.lines[: preamble.least]
            started[group] += 1
            return (
                1000.0
                if started[group] <= len(plan.target.archs) + 1
                else seconds.get(step.output, 10.0)
            )
        text = plan.scan.originals.text(plan.scan.originals.place(step.source.path))
        by_size, is_heavy = len(text) / 20_000, preamble or "torch/" in text
        guess = (60.0 if step.source.on_device else 40.0) if is_heavy else 3.0
        return seconds.get(step.output, guess + by_size)

    return sorted(steps, key=estimate, reverse=True)
