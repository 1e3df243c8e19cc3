"""Turns the records of a run's failures into words."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from kernelwright.base.results import Explanation
from kernelwright.emulator.hunt.account import account_of
from kernelwright.emulator.hunt.hints import hints_for
from kernelwright.emulator.hunt.model import Failure
from kernelwright.emulator.hunt.names import find_names
from kernelwright.emulator.source_lines import LineFinder


def explain(
    failures: Sequence[Failure], finder: LineFinder, libraries: Sequence[Path], limit: float
) -> dict[str, Explanation]:
    """By the test's name, which is empty for a script."""
    launching = [failure for failure in failures if failure.launches]
    if not launching:
        return {}
    names = find_names(launching, finder, libraries, limit)
    return {
        each.test: Explanation(" ".join(account_of(each, names)), " ".join(hints_for(each, names)))
        for each in launching
    }
