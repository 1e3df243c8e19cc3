"""A failed compile is shown as soon as it ends, but reports keep the order of the sources."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

from kernelwright.base.checks import Check
from kernelwright.builder.plan import Plan


@dataclass(frozen=True)
class StepCheck(Check):
    # The build's folder, and the step's position in that build.
    build: str = ""
    position: int = 0


def positioned(check: Check, plan: Plan, position: int) -> StepCheck:
    return StepCheck(**vars(check), build=str(plan.folder), position=position)


def in_source_order(checks: Iterable[Check]) -> list[Check]:
    builds = groupby(checks, key=lambda check: getattr(check, "build", None))
    return [
        c for _, b in builds for c in sorted(b, key=lambda check: getattr(check, "position", 0))
    ]
