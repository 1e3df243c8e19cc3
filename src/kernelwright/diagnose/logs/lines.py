"""Clean lines out of a saved log of any size, however it was captured."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

import webencodings

from kernelwright.diagnose.logs.quoted_source import PLACED_ERROR, PythonSource, mark_above_carets

# Longer lines are read in pieces, so that no pattern's time can grow with a line's length.
_LONGEST_LINE = 2000
_OVERLAP = 500
_LONGEST_BLOCK = 1 << 16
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
# GitHub Actions prints each step's script, with whatever messages that holds, before running it.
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
        # GitHub's mark may be all that makes a line an error, or a warning.
        if prefix["level"] in ("error", "warning") and prefix["level"] not in text.lower():
            text = f"{prefix['level'].upper()}: {text}"
        yield text[:_LONGEST_LINE]
        if len(text) > _LONGEST_LINE:
            yield from _later_pieces(text)


def read_log(data: Iterable[bytes], keywords: Sequence[str], clues: Sequence[str]) -> Iterator[str]:
    """The lines around any of `keywords`, in constant memory. Other lines are skipped quickly.

    The first of `clues` that occurs anywhere in the log is also yielded, as a line of its own.
    """
    return mark_above_carets(_lines_that_matter(data, keywords, clues))


def _lines_that_matter(
    data: Iterable[bytes], keywords: Sequence[str], clues: Sequence[str]
) -> Iterator[str]:
    previous, previous_matters, source = "", False, PythonSource()
    for raw in _blocks(data):
        block = _plain(_SCRIPT.sub("", raw) if "[36;1m" in raw or "]Run " in raw else raw)
        if clue := next((clue for clue in clues if clue in block), None):
            clues = ()
            yield clue
        matters = any(keyword in block for keyword in keywords)
        if matters and not previous_matters:
            yield from _without_prefixes(previous.splitlines()[-_LINES_BEFORE:], source)
        if matters or previous_matters:
            yield from _without_prefixes(filter(None, block.splitlines()), source)
        previous, previous_matters = ("" if previous_matters else block), matters


def _later_pieces(line: str) -> Iterator[str]:
    """Overlapping pieces. One that holds a compiler's error starts at that error's file."""
    step = _LONGEST_LINE - _OVERLAP
    for start in range(step, len(line) - _OVERLAP, step):
        piece = line[start : start + _LONGEST_LINE]
        error = PLACED_ERROR.search(piece) if "error" in piece else None
        begin = start + error.start() if error else start
        yield line[begin : begin + _LONGEST_LINE]


def _plain(text: str) -> str:
    if "\x1b" in text or "^[" in text or "\u241b" in text:
        text = _ESCAPES.sub("", text)
    # GCC's quotes, and the spaces of a log that was copied from a web page.
    return text.replace("\u2018", "'").replace("\u2019", "'").replace("\xa0", " ").replace("\0", "")


def _blocks(data: Iterable[bytes]) -> Iterator[str]:
    """The text in pieces that end at a line's end. Those of a very long line overlap."""
    rest = ""
    for decoded in webencodings.iter_decode(data, webencodings.UTF8)[0]:
        text = rest + decoded
        if cut := max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1:
            yield text[:cut]
            rest = text[cut:]
        elif len(text) > _LONGEST_BLOCK:
            yield text
            rest = text[-_OVERLAP:]
        else:
            rest = text
    yield rest
