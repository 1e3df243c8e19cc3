"""How many of the project's tests passed, failed and were skipped, and whether all of them ran."""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernelwright.checks import Code, Finding
from kernelwright.files import whole_lines

# A test that has several outcomes, as from its setup, call and teardown, counts as the last here.
_OUTCOMES = ("passed", "skipped", "failed")
_MOST_FINDINGS = 10
_UNITTEST = re.compile(r"^Ran (\d+) tests? in \S+\n\n(?:OK|FAILED|NO TESTS RAN)(.*)", re.MULTILINE)
_FAILED_SUBTEST = re.compile(r"^={70}\n(?:FAIL|ERROR): (\S+ \(\S+\)) [(\[]", re.MULTILINE)


@dataclass(frozen=True)
class Counts:
    passed: int
    failed: int
    skipped: int
    # The first few failures.
    findings: tuple[Finding, ...] = ()

    def __str__(self) -> str:
        return f"{self.passed} passed, {self.failed} failed, {self.skipped} skipped"


def count_tests(reports: Path, output: str, root: Path) -> Counts | None:
    """From the reports of our pytest plugin, or else unittest's output. None for any other runner."""
    return _from_pytest(reports, root) if reports.exists() else _from_unittest(output)


def early_ends(marks: Path, root: Path) -> list[Finding]:
    """A finding for each runner that has left its mark. See `child/testing/kernelwright_tests/runner.py`."""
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


def _from_pytest(path: Path, root: Path) -> Counts:
    reports = sorted(
        map(json.loads, whole_lines(path, 0)), key=lambda each: _OUTCOMES.index(each["outcome"])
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
    file = os.path.relpath(first["file"], root)
    return Finding(Code.RUN_FAILED, f"{tests} failed: {first['message']}", fix, file, first["line"])


def _from_unittest(output: str) -> Counts | None:
    runs = _UNITTEST.findall(output)
    tally: Counter[str] = Counter()
    for total, ending in runs:
        tally["total"] += int(total)
        tally.update({name: int(n) for name, n in re.findall(r"(\w[\w ]*)=(\d+)", ending)})
    # unittest counts each failed subtest, but its total is of tests.
    with_subtests = _FAILED_SUBTEST.findall(output)
    repeats = len(with_subtests) - len(set(with_subtests))
    failed = tally["failures"] + tally["errors"] + tally["unexpected successes"] - repeats
    skipped = tally["skipped"] + tally["expected failures"]
    # A class whose set-up fails is a failure, though none of its tests is in the total.
    return Counts(max(tally["total"] - failed - skipped, 0), failed, skipped) if runs else None
