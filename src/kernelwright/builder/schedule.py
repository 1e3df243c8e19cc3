"""The order of the steps in the Ninja file, and Ninja's reasons for running each."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from kernelwright.builder.plan import Plan, Step


def longest_first(plan: Plan, steps: Sequence[Step], seconds: Mapping[str, float]) -> list[Step]:
    """Sort the steps by expected time. Ninja starts independent steps in the order of its file."""
    started: Counter[object] = Counter()

    def estimate(step: Step) -> float:
        if step.source is None:
            return 0.0
        preamble = plan.preambles.get(step.source)
        if preamble and preamble.peers > 1 and step.source.on_device:
            # The first files of a group each precompile one pass's header, and the rest wait for them.
            group = preamble.lines[: preamble.least]
            started[group] += 1
            return (
                1000.0
                if started[group] <= len(plan.target.archs) + 1
                else seconds.get(step.output, 10.0)
            )
        by_size = len(plan.scan.texts[step.source.path]) / 20_000
        is_heavy = preamble or "torch/" in plan.scan.texts[step.source.path]
        guess = (60.0 if step.source.on_device else 40.0) if is_heavy else 3.0
        return seconds.get(step.output, guess + by_size)

    return sorted(steps, key=estimate, reverse=True)


def reasons(plan: Plan, explanation: str) -> dict[str, str]:
    """Why each output was remade, from what `ninja -d explain` printed."""
    found: dict[str, str] = {}
    for line in re.findall(r"^ninja explain: (.*)", explanation, re.MULTILINE):
        if output := re.search(r"obj/[\w-]+\.o", line):
            found.setdefault(output[0], _reason(plan, line))
    return found


def _reason(plan: Plan, line: str) -> str:
    if newer := re.search(r"most recent input (.+) \(", line):
        return f"{plan.own_name(newer[1]) or (plan.folder / newer[1]).resolve()} changed"
    if "command line changed" in line:
        return "its flags changed"
    return "a header that it read is gone" if "is dirty" in line else "not built before"
