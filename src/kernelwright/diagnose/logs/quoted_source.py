"""Marks the source lines that a log quotes, so that error text inside them is not taken for an error.

The mark is a line number and a bar, as newer compilers print.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise

LOCATED_ERROR = re.compile(r"(?<!\S)\S{1,300}[:(]\d{1,9}\)?: (?:fatal )?error")
_CARET = re.compile(r"[~ ]*\^[~^ ]*")
# The location lines that Python's tracebacks and warnings, pytest and IPython print above source.
_LOCATION = re.compile(
    r'File "[^"]*", line \d+(?:, in |$)|\S+\.py:\d+: (?:in \S+$|\w*Warning: )'
    r"|Cell In ?\[|File \S+:\d+, in "
)
# pytest prints a failing function from its start.
_FUNCTION = re.compile(r"(?:async )?def \w+\(|@[a-z_][\w.]*(?:\(|$)")
_ARROW = re.compile(r"-+> \d+ ")
# torch fails at this line with a bare IndexError, so only the source line reveals the cause.
_EMPTY_ARCH_LIST = "arch_list[-1] += "


@dataclass
class PythonSource:
    """Tracks whether a log is quoting Python source, which is marked only by its indentation."""

    # The least indentation of the source that is being quoted, if any is.
    depth: int | None = None

    def mark(self, text: str, indent: int) -> str:
        if not text:
            return text
        if _LOCATION.match(text):
            self.depth = indent + 2
            return text
        if self.depth is None or (indent < self.depth and not _ARROW.match(text)):
            self.depth = indent if indent >= 4 and _FUNCTION.match(text) else None
        return text if self.depth is None or _CARET.fullmatch(text) else _marked(text)


def mark_above_carets(lines: Iterable[str]) -> Iterator[str]:
    """nvcc and older compilers quote source with no line number, only a caret under it."""
    for line, following in pairwise(chain(lines, [""])):
        yield _marked(line) if line and _CARET.fullmatch(following) else line


def _marked(line: str) -> str:
    stays = line.startswith(("0 | ", _EMPTY_ARCH_LIST)) or LOCATED_ERROR.search(line)
    return line if stays else f"0 | {line}"
