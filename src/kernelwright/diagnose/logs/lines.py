"""Streams a log of any size as plain lines, without colours, timestamps or CI prefixes."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from kernelwright.diagnose.logs.quoted_source import LOCATED_ERROR, PythonSource, mark_above_carets

# Longer lines are read in pieces, so that no pattern's time can grow with a line's length.
_MAX_LINE_LENGTH = 2000
_OVERLAP = 500
_MAX_BLOCK_LENGTH = 1 << 16
_ESCAPES = re.compile(
    r"(?:\x1b|\^\[|\u241b)(?:\[[0-9;?]*[A-Za-z]|\][^\x07\x1b\n^\u241b]*(?:\x07|\x1b\\))"
)
_TIME = r"(?:\d{4}[-/]\d\d[-/]\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?"
# What CI services, Docker, pip and torchrun put before each line.
_PREFIXES = re.compile(
    rf"(?:\s+|\ufeff|[^\t]{{1,200}}\t[^\t]{{1,200}}\t(?=\d{{4}}-)|\[{_TIME}\]|{_TIME}|\[ *\d+\.\d+\]"
    r"|#\d+ \d+\.\d+ |\d+\.\d+ |##\[(?P<level>\w+)\]|\[(?:rank|default)\d+\]:|\[stderr\]|DEBUG "
    r"|[│>] ){0,20}"
)
_LINES_BEFORE = 60
# GitHub Actions echoes each step's script before running it, with any error text that it contains.
_SCRIPT = re.compile(r"(?<=\dZ )(?:(?:\x1b|\^\[)\[36;1m|##\[group\]Run ).*")


def clean_lines(lines: Iterable[str]) -> Iterator[str]:
    return mark_above_carets(_without_prefixes(lines, PythonSource()))


def _without_prefixes(lines: Iterable[str], source: PythonSource) -> Iterator[str]:
    for line in map(_plain, lines):
        prefix = _PREFIXES.match(line)
        assert prefix
        # pytest's `>` at the failing line takes the place of a space.
        indent = prefix.end() - len(prefix[0].rstrip(" >"))
        text = source.mark(line[prefix.end() :].rstrip(), indent)
        # GitHub's `##[error]` may be all that marks a line as an error or a warning.
        if prefix["level"] in ("error", "warning") and prefix["level"] not in text.lower():
            text = f"{prefix['level'].upper()}: {text}"
        yield text[:_MAX_LINE_LENGTH]
        if len(text) > _MAX_LINE_LENGTH:
            yield from _later_pieces(text)


def read_log(data: Iterable[str], keywords: Sequence[str], markers: Sequence[str]) -> Iterator[str]:
    """The lines around any of `keywords`, in constant memory. Other lines are skipped quickly.

    The first of `markers` that occurs anywhere in the log is also yielded, as a line of its own.
    """
    return mark_above_carets(_relevant_lines(data, keywords, markers))


def _relevant_lines(
    data: Iterable[str], keywords: Sequence[str], markers: Sequence[str]
) -> Iterator[str]:
    previous, was_relevant, source = "", False, PythonSource()
    for raw in _blocks(data):
        block = _plain(_SCRIPT.sub("", raw) if "[36;1m" in raw or "]Run " in raw else raw)
        if marker := next((marker for marker in markers if marker in block), None):
            markers = ()
            yield marker
        is_relevant = any(keyword in block for keyword in keywords)
        if is_relevant and not was_relevant:
            yield from _without_prefixes(previous.splitlines()[-_LINES_BEFORE:], source)
        if is_relevant or was_relevant:
            yield from _without_prefixes(filter(None, block.splitlines()), source)
        previous, was_relevant = ("" if was_relevant else block), is_relevant


def _later_pieces(line: str) -> Iterator[str]:
    """The rest of a long line, in overlapping pieces. A compiler's error starts its own piece."""
    step = _MAX_LINE_LENGTH - _OVERLAP
    for start in range(step, len(line) - _OVERLAP, step):
        piece = line[start : start + _MAX_LINE_LENGTH]
        error = LOCATED_ERROR.search(piece) if "error" in piece else None
        begin = start + error.start() if error else start
        yield line[begin : begin + _MAX_LINE_LENGTH]


def _plain(text: str) -> str:
    if "\x1b" in text or "^[" in text or "\u241b" in text:
        text = _ESCAPES.sub("", text)
    # GCC's quotes, and the spaces of a log that was copied from a web page.
    return text.replace("\u2018", "'").replace("\u2019", "'").replace("\xa0", " ")


def _blocks(data: Iterable[str]) -> Iterator[str]:
    """The text in blocks that end at a line break. The blocks of a very long line overlap."""
    rest = ""
    for piece in data:
        text = rest + piece
        if cut := max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1:
            yield text[:cut]
            rest = text[cut:]
        elif len(text) > _MAX_BLOCK_LENGTH:
            yield text
            rest = text[-_OVERLAP:]
        else:
            rest = text
    yield rest
