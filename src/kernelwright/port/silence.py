"""Silences findings: by `kernelwright: ignore[NAME]` on or above the line, or by the `ignore` setting.

NAME is that of a rule, or a finding's code.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterable, Set
from itertools import product

from kernelwright.base.ignore_comments import EVERYTHING, ignored_in
from kernelwright.port.model import Problem


def without_silenced(problems: Iterable[Problem], text: str, ignored: Set[str]) -> list[Problem]:
    """Leave out those that are ignored, or that a comment in their file's text names.

    A comment with no name silences all. A problem's edits belong together, so one at any counts.
    """
    problems = [each for each in problems if ignored.isdisjoint((each.rule, each.finding.code))]
    if not (silenced := ignored_in(text)):
        return problems
    ends = [match.start() for match in re.finditer(b"\n", text.encode(errors="surrogateescape"))]

    def is_silenced(problem: Problem) -> bool:
        lines = {problem.finding.line, *(bisect_left(ends, e.start) + 1 for e in problem.edits)}
        names = (EVERYTHING, problem.rule, problem.finding.code)
        return not silenced.isdisjoint(product(lines, names))

    return [problem for problem in problems if not is_silenced(problem)]
