"""Marks the source that a log quotes, since a message in a program's text is no evidence.

The mark is a line number, as newer compilers print it.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise

PLACED_ERROR = re.compile(r"(?<!\S)\S{1,300}[:(]\d{1,9}\)?: (?:fatal )?error")
_CARET = re.compile(r"[~ ]*\^[~^ ]*")
# The places that Python's tracebacks and warnings, pytest and IPython put above source.
_PLACE = re.compile(
    r'File "[^"]*", line \d+(?:, in |$)|\S+\.py:\d+: (?:in \S+$|\w*Warning: )'
    r"|Cell In ?\[|File \S+:\d+, in "
)
# pytest prints a failing function from its start.
_FUNCTION = re.compile(r"(?:async )?def \w+\(|@[a-z_][\w.]*(?:\(|$)")
_ARROW = re.compile(r"-+> \d+ ")
# torch fails at this line with a bare IndexError, so that only the source tells the cause.
_TELLING = "arch_list[-1] += "


@dataclass
class PythonSource:
    """Follows a log's lines. Python's tools show what is source only by indenting it."""

    # The least indentation of the source that is being quoted, if any is.
    depth: int | None = None

    def mark(self, text: str, indent: int) -> str:
        if not text:
            return text
        if _PLACE.match(text):
            self.depth = indent + 2
            return text
        if self.depth is None or (indent < self.depth and not _ARROW.match(text)):
            self.depth = indent if indent >= 4 and _FUNCTION.match(text) else None
        return text if self.depth is None or _CARET.fullmatch(text) else _marked(text)


def mark_above_carets(lines: Iterable[str]) -> Iterator[str]:
    """nvcc and older compilers quote source bare, with only a caret under it."""
    for line, following in pairwise(chain(lines, [""])):
        yield _marked(line) if line and _CARET.fullmatch(following) else line


def _marked(line: str) -> str:
    stays = line.startswith(("0 | ", _TELLING)) or PLACED_ERROR.search(line)
    return line if stays else f"0 | {line}"
