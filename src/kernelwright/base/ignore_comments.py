"""Reads the comments `kernelwright: ignore[NAME]`, which stand on or above the line that they mean."""

from __future__ import annotations

import re

# What a comment with no name ignores.
EVERYTHING = ""
_COMMENT = re.compile(r"(?://|/\*|#)[ \t]*kernelwright:[ \t]*ignore\b(?:[ \t]*\[([^\]]*)\])?", re.I)


def ignored_in(text: str) -> set[tuple[int, str]]:
    """Each line's number with each name that is ignored there."""
    ignored = set()
    for number, line in enumerate(text.split("\n") if _COMMENT.search(text) else (), 1):
        if comment := _COMMENT.search(line):
            is_alone = not line[: comment.start()].strip()
            names = re.findall(r"[\w-]+", (comment[1] or "").lower()) or [EVERYTHING]
            ignored |= {(number + is_alone, name) for name in names}
    return ignored
