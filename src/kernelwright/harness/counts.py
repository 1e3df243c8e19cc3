"""How many of the project's tests passed, failed and were skipped, and whether all of them ran."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernelwright.base.checks import Code, Finding
from kernelwright.base.results import Explanation

# A test that has several outcomes, as from its setup, call and teardown, counts as the last here.
_OUTCOMES = ("passed", "skipped", "failed")
_MAX_FINDINGS = 10
# What `child/kernelwright_tests/runner.py` wrote.
Answers = list[dict[str, Any]]


@dataclass(frozen=True)
class Counts:
    passed: int
    failed: int
    skipped: int
    # The first few failures.
    findings: tuple[Finding, ...] = ()

    def __str__(self) -> str:
        return f"{self.passed} passed, {self.failed} failed, {self.skipped} skipped"


def early_ends(answers: Answers, root: Path) -> list[Finding]:
    """A finding for each runner that has not cleared its checkpoint."""
    fix = "Read the end of the log. Look for a crash, or a call of `exit` or `abort` in host code."
    last = {each["name"]: each for each in answers if each["kind"] == "checkpoint"}
    return [
        _located(f"{each['cause']}, so the rest did not run.", fix, each, root)
        for each in last.values()
        if each["cause"]
    ]


def count_tests(
    answers: Answers,
    root: Path,
    explanations: Mapping[str, Explanation],
    diagnose: Callable[[str], Finding | None],
) -> Counts | None:
    """From the reports of pytest and unittest. None for any other runner.

    `diagnose` gives the finding for a test's traceback, if the cause is a known one.
    """
    if not any(each["kind"] == "runner" for each in answers):
        return None
    reports = [each for each in answers if each["kind"] == "test"]
    reports.sort(key=lambda each: _OUTCOMES.index(each["outcome"]))
    tests = {(report["process"], report["test"]): report for report in reports}.values()
    tally = Counter(report["outcome"] for report in tests)
    by_line: dict[object, list[dict[str, Any]]] = {}
    # xdist reports tests as they end, and the explanations are in the order of their collection.
    ranks = {test: rank for rank, test in enumerate(explanations)}
    for report in sorted(tests, key=lambda each: ranks.get(each["test"], len(ranks))):
        if report["outcome"] == "failed":
            place = (report["file"], report["line"]) if report["file"] else report["test"]
            known = diagnose(report["traceback"]) if report.get("traceback") else None
            key = (known.fix, known.location or known.cause) if known else place
            by_line.setdefault(key, []).append({**report, "known": known})
    # Known causes come first, since the others may only follow from a kernel that was stopped.
    groups = sorted(by_line.values(), key=lambda each: not each[0]["known"])[:_MAX_FINDINGS]
    findings = tuple(_finding(each, root, explanations) for each in groups)
    return Counts(tally["passed"], tally["failed"], tally["skipped"], findings)


def _finding(failures: Answers, root: Path, explanations: Mapping[str, Explanation]) -> Finding:
    """One finding for the tests that failed at one line."""
    first, *others = failures
    tests = first["test"] + (f" and {len(others)} more" if others else "")
    fix = "Read the log, and run that test alone with --command."
    finding = _located(f"{tests} failed: {first['message']}", fix, first, root)
    if known := first["known"]:
        at = known if known.file else finding
        cause = f"{known.cause} So {tests} failed."
        return Finding(known.code, cause, known.fix, at.file, at.line)
    explanation = explanations.get(first["test"])
    return explanation.added_to(finding) if explanation else finding


def _located(cause: str, fix: str, answer: dict[str, Any], root: Path) -> Finding:
    file = answer["file"] and os.path.relpath(answer["file"], root)
    return Finding(Code.RUN_FAILED, cause, fix, file, answer["line"])
