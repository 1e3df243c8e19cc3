"""How many of the project's tests passed, failed and were skipped, and whether all of them ran."""

from __future__ import annotations

import json
import os
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernelwright.base.checks import Code, Finding
from kernelwright.base.text import GrowingFile

# A test that has several outcomes, as from its setup, call and teardown, counts as the last here.
_OUTCOMES = ("passed", "skipped", "failed")
_MOST_FINDINGS = 10


@dataclass(frozen=True)
class Counts:
    passed: int
    failed: int
    skipped: int
    # The first few failures.
    findings: tuple[Finding, ...] = ()

    def __str__(self) -> str:
        return f"{self.passed} passed, {self.failed} failed, {self.skipped} skipped"


def early_ends(marks: Path, root: Path) -> list[Finding]:
    """A finding for each runner that has left its mark. See `child/kernelwright_tests/runner.py`."""
    fix = "Read the end of the log. Look for a crash, or a call of `exit` or `abort` in host code."
    findings = []
    for path in sorted(marks.iterdir()):
        mark: Any = {"cause": "A test runner did not reach its end", "file": None, "line": None}
        # Its process may have ended while it wrote this.
        with suppress(ValueError):
            mark = json.loads(path.read_bytes())
        cause = f"{mark['cause']}, so the rest did not run."
        file = mark["file"] and os.path.relpath(mark["file"], root)
        findings.append(Finding(Code.RUN_FAILED, cause, fix, file, mark["line"]))
    return findings


def count_tests(path: Path, root: Path) -> Counts | None:
    """From the reports of pytest and unittest. None for any other runner."""
    if not path.exists():
        return None
    reports = sorted(
        map(json.loads, GrowingFile(path).new_lines()),
        key=lambda each: _OUTCOMES.index(each["outcome"]),
    )
    tests = {(report["process"], report["test"]): report for report in reports}.values()
    tally = Counter(report["outcome"] for report in tests)
    by_line: dict[object, list[dict[str, Any]]] = {}
    for report in tests:
        if report["outcome"] == "failed":
            by_line.setdefault((report["file"], report["line"]), []).append(report)
    findings = tuple(_finding(each, root) for each in list(by_line.values())[:_MOST_FINDINGS])
    return Counts(tally["passed"], tally["failed"], tally["skipped"], findings)


def _finding(failures: list[dict[str, Any]], root: Path) -> Finding:
    """One finding for the tests that failed at one line."""
    first, *others = failures
    tests = first["test"] + (f" and {len(others)} more" if others else "")
    fix = "Read the log, and run that test alone with --command."
    file = first["file"] and os.path.relpath(first["file"], root)
    return Finding(Code.RUN_FAILED, f"{tests} failed: {first['message']}", fix, file, first["line"])
