"""Wraps a line at its spaces, so that no word, path or command is broken.

`textwrap` and rich cannot keep a command whole, nor drop the indent to make room for it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

# A line is pieces of text, each with a style. Nothing is ever parsed as markup.
Line = Sequence[tuple[str, str]]

# In backticks, though not between two names that GNU tools quote `like this'.
_COMMAND = re.compile(r"(?<!\w)`[^`]+(?<!\s)`(?!\w)")
_QUOTED = re.compile(r"""(?<![^\s(=])(?:'[^']+'|"[^"]+")(?!\w)""")
# A column of a table, or a check's summary: words with no more than one space between them.
_FIELD = re.compile(r"(?<=  )[^ ]+(?: [^ ]+)*")
_WORD = re.compile(r"[^ ]+")
# A check's text starts in this column, after its status.
_LEAST_INDENT = 8


class Unbroken(str):
    """A piece of a line that is one command or one path, and is not wrapped at its spaces."""


@dataclass(frozen=True)
class _Row:
    indent: int
    start: int
    end: int


def wrap(line: Line, width: int, indent: int | None = None) -> list[Line]:
    """The line as rows of at most `width` columns, all but the first with a hanging indent.

    What must stay whole loses its indent if it needs the room. If it is wider than the terminal
    it gets a row that is too long: the terminal folds that, and still copies it as one line.
    """
    # How wide a tab is would depend on where its row starts.
    line = [
        (text if isinstance(text, Unbroken) else text.expandtabs(), style) for text, style in line
    ]
    text = "".join(piece for piece, _ in line)
    if _columns(text) <= width:
        return [line]
    if indent is None:
        indent = max(len(text) - len(text.lstrip(" ")) + 2, _LEAST_INDENT)
    indent = min(indent, width // 2)
    rows = _rows(text, _masked(line, text, width - indent), width, indent)
    return [[(" " * row.indent, ""), *_between(line, row.start, row.end)] for row in rows] or [[]]


def shorten(text: str, width: int) -> str:
    """As many whole words as fit, for a line that cannot wrap. Paths give up their folders first."""
    if _columns(text) <= width:
        return text
    words = [min(word, ".../" + word.rpartition("/")[2], key=len) for word in text.split()]
    if _columns(" ".join(words)) <= width:
        return " ".join(words)
    shown = ""
    for word in words:
        if _columns(f"{shown}{word} ...") > width:
            break
        shown += f"{word} "
    return f"{shown}..."


def _masked(line: Line, text: str, room: int) -> str:
    """The text with spaces only where a row may end. Backticks fill each command."""
    mask = "".join(_filled(piece) if isinstance(piece, Unbroken) else piece for piece, _ in line)
    mask = _COMMAND.sub(lambda match: "`" * len(match[0]), mask)

    def join_if_short(match: re.Match[str]) -> str:
        fits = _columns(text[match.start() : match.end()]) <= room
        return match[0].replace(" ", "_") if fits else match[0]

    return _FIELD.sub(join_if_short, _QUOTED.sub(join_if_short, mask))


def _filled(piece: str) -> str:
    inner = piece.rstrip(" ")
    return "_" * len(inner) + piece[len(inner) :]


def _rows(text: str, mask: str, width: int, indent: int) -> list[_Row]:
    rows: list[_Row] = []
    free = 0
    for word in _WORD.finditer(mask):
        start, end = word.span()
        if rows and (needed := _columns(text[rows[-1].end : end])) <= free:
            rows[-1] = _Row(rows[-1].indent, rows[-1].start, end)
            free -= needed
            continue
        size, margin = _columns(text[start:end]), indent if rows else start
        if margin + size > width:
            margin = 0
        is_alone = bool(rows) and (margin != indent or word[0].startswith("``"))
        free = 0 if is_alone else width - margin - size
        rows.append(_Row(margin, start, end))
    return rows


def _between(line: Line, start: int, end: int) -> Iterator[tuple[str, str]]:
    for text, style in line:
        if part := text[max(start, 0) : max(end, 0)]:
            yield part, style
        start, end = start - len(text), end - len(text)


def _columns(text: str) -> int:
    if text.isascii():
        return len(text)
    # Imported only when needed, so that `--help` does not wait for rich.
    from rich.cells import cell_len

    return cell_len(text)
