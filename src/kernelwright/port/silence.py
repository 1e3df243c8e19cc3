"""Silences findings: by `kernelwright: ignore[NAME]` on or above the line, or by the `ignore` setting.

NAME is that of a rule, or a finding's code.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterable, Set
from itertools import product

from kernelwright.port.model import Problem

_COMMENT = re.compile(r"(?://|/\*|#)[ \t]*kernelwright:[ \t]*ignore\b(?:[ \t]*\[([^\]]*)\])?", re.I)


def without_silenced(problems: Iterable[Problem], text: str, ignored: Set[str]) -> list[Problem]:
    """Leave out those that are ignored, or that a comment in their file's text names.

    A comment with no name silences all. A problem's edits belong together, so one at any counts.
    """
    problems = [each for each in problems if ignored.isdisjoint((each.rule, each.finding.code))]
    if not _COMMENT.search(text):
        return problems
    silenced = set()
    for number, line in enumerate(text.split("\n"), 1):
        if comment := _COMMENT.search(line):
            is_alone = not line[: comment.start()].strip()
            names = re.findall(r"[\w-]+", (comment[1] or "").lower()) or [""]
            silenced |= {(number + is_alone, name) for name in names}
    ends = [match.start() for match in re.finditer(b"\n", text.encode(errors="surrogateescape"))]

    def is_silenced(problem: Problem) -> bool:
        lines = {problem.finding.line, *(bisect_left(ends, e.start) + 1 for e in problem.edits)}
        return not silenced.isdisjoint(product(lines, ("", problem.rule, problem.finding.code)))

    return [problem for problem in problems if not is_silenced(problem)]
