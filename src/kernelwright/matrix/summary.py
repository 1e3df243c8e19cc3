"""The table that ends a Nox run."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from kernelwright.checks import Check, worst_status
from kernelwright.report.terminal import STYLES, Terminal


@dataclass(frozen=True)
class Row:
    entry: str
    checks: list[Check]
    reports: Path


def print_summary(rows: Sequence[Row]) -> None:
    if not rows:
        return
    # A column for each entry: there are more stages than a terminal has room for side by side.
    columns = [_cells(row) for row in rows]
    labels = list(
        dict.fromkeys(
            label for column in sorted(columns, key=len, reverse=True) for label in column
        )
    )
    terminal = Terminal(sys.stdout)
    terminal.write([])
    for label in labels:
        cells = ((column.get(label, "-"), max(map(len, column.values()))) for column in columns)
        styled = [(f"{text:{width + 2}}", STYLES.get(text, "")) for text, width in cells]
        terminal.write([(f"{label:{max(map(len, labels)) + 2}}", "bold"), *styled])
    terminal.write([(f"JSON and JUnit reports: {rows[0].reports}", "dim")])


def _cells(row: Row) -> dict[str, str]:
    """One entry's column. It shows the versions that were used, not those that were asked for."""
    facts = {k: v for c in row.checks if c.stage == "env.skew" for k, v in c.data.items()}
    kind = "cross" if facts.get("cross") else "native" if "torch" in facts else "-"
    cells = {
        "entry": row.entry,
        "torch": facts.get("torch", "-"),
        "toolchain": facts.get("toolchain", "-"),
        "build": kind,
    }
    if any(check.emulated for check in row.checks):
        cells["GPU"] = "emulated"
    stages: dict[str, list[Check]] = {}
    for check in row.checks:
        stages.setdefault(check.stage, []).append(check)
    return cells | {stage: worst_status(checks) for stage, checks in stages.items()}
