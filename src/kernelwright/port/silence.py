"""The comment that silences a finding: `kernelwright: ignore[NAME]`, on its line or the one above.

NAME is that of a rule, or a finding's code.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterable
from itertools import product

from kernelwright.port.model import Problem

_COMMENT = re.compile(r"(?://|/\*|#)[ \t]*kernelwright:[ \t]*ignore\b(?:[ \t]*\[([^\]]*)\])?", re.I)


def without_silenced(problems: Iterable[Problem], text: str) -> list[Problem]:
    """Leave out those that a comment in their file's text names. With no name, it silences all.

    A problem's edits belong together, so a comment at any of them counts.
    """
    if not _COMMENT.search(text):
        return list(problems)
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
