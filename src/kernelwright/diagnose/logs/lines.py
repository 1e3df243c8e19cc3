"""Clean lines out of a saved log of any size, however it was captured."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

_BLOCK = 1 << 16
_LONGEST_LINE = 2000
_ESCAPES = re.compile(r"(?:\x1b|\^\[|\u241b)(?:\[[0-9;?]*[A-Za-z]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
_TIME = r"(?:\d{4}[-/]\d\d[-/]\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?"
# What CI services, Docker, pip and torchrun put before each line.
_PREFIXES = re.compile(
    rf"(?:\s+|\ufeff|[^\t]+\t[^\t]+\t(?=\d{{4}}-)|\[{_TIME}\]|{_TIME}|\[ *\d+\.\d+\]"
    r"|#\d+ \d+\.\d+ |\d+\.\d+ |##\[\w+\]|\[(?:rank|default)\d+\]:|\[stderr\]|DEBUG |[│>] )*"
)
_LINES_BEFORE = 60


def clean_lines(lines: Iterable[str]) -> Iterator[str]:
    for line in lines:
        plain = _plain(line[:_LONGEST_LINE])
        prefix = _PREFIXES.match(plain)
        yield plain[prefix.end() if prefix else 0 :].rstrip()


def read_log(path: Path, signs: Sequence[str], clues: Sequence[str]) -> Iterator[str]:
    """The lines around any of `signs`, in constant memory. Other lines are skipped quickly.

    The first of `clues` that occurs anywhere in the log is also yielded, as a line of its own.
    """
    previous, previous_matters = "", False
    for block in map(_plain, _blocks(path)):
        if clue := next((clue for clue in clues if clue in block), None):
            clues = ()
            yield clue
        matters = any(sign in block for sign in signs)
        if matters and not previous_matters:
            yield from clean_lines(previous.splitlines()[-_LINES_BEFORE:])
        if matters or previous_matters:
            yield from clean_lines(block.splitlines())
        previous, previous_matters = ("" if previous_matters else block), matters


def _plain(text: str) -> str:
    if "\x1b" in text or "^[" in text or "\u241b" in text:
        text = _ESCAPES.sub("", text)
    # GCC's quotes, and the spaces of a log that was copied from a web page.
    return text.replace("\u2018", "'").replace("\u2019", "'").replace("\xa0", " ").replace("\0", "")


def _blocks(path: Path) -> Iterator[str]:
    """The text in pieces that end at a line's end, unless the line is absurdly long."""
    with path.open("rb") as file:
        data = file.read(_BLOCK)
        wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        decoder = codecs.getincrementaldecoder("utf-16" if wide else "utf-8")(errors="replace")
        rest = ""
        while data:
            text = rest + decoder.decode(data)
            cut = max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1 or len(text)
            block, rest = text[:cut], text[cut:]
            yield block
            data = file.read(_BLOCK)
        yield rest
