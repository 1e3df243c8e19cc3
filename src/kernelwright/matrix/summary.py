"""The table that ends a Nox run."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from kernelwright.base.checks import Check, worst_status
from kernelwright.report.terminal import STYLES, Terminal, not_run_words
from kernelwright.report.wrap import Unbroken


@dataclass(frozen=True)
class SessionResult:
    entry: str
    checks: list[Check]
    reports: Path


def print_summary(rows: Sequence[SessionResult]) -> None:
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
    label_width = max(map(len, labels)) + 2
    room = terminal.width - label_width if terminal.width else None
    for table in _side_by_side(columns, room):
        terminal.write([])
        for label in labels:
            cells = ((column.get(label, "-"), _width(column)) for column in table)
            styled = [(f"{text:{width}}", STYLES.get(text, "")) for text, width in cells]
            terminal.write([(f"{label:{label_width}}", "bold"), *styled])
    terminal.write([("JSON and JUnit reports: ", "dim"), (Unbroken(rows[0].reports), "dim")])
    for row in rows:
        if words := not_run_words(row.checks, f"{row.entry}: "):
            terminal.write(words)


def _side_by_side(columns: list[dict[str, str]], room: int | None) -> list[list[dict[str, str]]]:
    """Divide the columns among as many tables as it takes for each to fit."""
    tables = [columns[:1]]
    for column in columns[1:]:
        if room is not None and sum(map(_width, (*tables[-1], column))) > room:
            tables.append([])
        tables[-1].append(column)
    return tables


def _width(column: dict[str, str]) -> int:
    return max(map(len, column.values())) + 2


def _cells(row: SessionResult) -> dict[str, str]:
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
