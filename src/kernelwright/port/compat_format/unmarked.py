"""Finds the parts in a header of the first format, which had no markers.

`unmarked_parts.txt` has them as they were written. They are compared by their tokens, so that a
header is still known after a formatter has run, and whatever the user has added stays.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from pathlib import Path

FIRST_LINE = "// What these sources need in order to build for both CUDA and ROCm."
# The part whose mask named 64 lanes on ROCm. It has no successor.
ALL_LANES = "all_lanes"
_TOKEN = re.compile(rb"//[^\n]*|/\*.*?\*/|\w+|[^\s\\]", re.DOTALL)
_CONDITION = re.compile(rb"#\s*(if|el|endif|include)")
_LINE_END = re.compile(rb"[ \t]*\n(?:[ \t]*\n)*")


@dataclass(frozen=True)
class Unmarked:
    name: str
    # The stretches of bytes that are the part's.
    spans: tuple[tuple[int, int], ...]


def unmarked_parts(data: bytes) -> Iterator[Unmarked]:
    """`data` must have blanks for any marked parts."""
    if FIRST_LINE.encode() not in data and not (b"ROCM_COMPAT_H_" in data and b"warp32_" in data):
        return
    tokens = list(_TOKEN.finditer(data))
    code = [index for index, token in enumerate(tokens) if not _is_comment(token[0])]
    words = b"".join(b"%s " % tokens[index][0] for index in code)

    def places_of(text: bytes) -> list[int]:
        wanted = [token for token in _TOKEN.findall(text) if not _is_comment(token)]
        at = (b" " + words).find(b" %s " % b" ".join(wanted))
        return code[(first := words.count(b" ", 0, at)) : first + len(wanted)] if at >= 0 else []

    for name, text in _written().items():
        found = places_of(text)
        if not found and name != ALL_LANES:
            found = [place for each in _definitions(text) for place in places_of(each)]
        if found:
            comments = set(filter(_is_comment, _TOKEN.findall(text)))
            found += (index for index, token in enumerate(tokens) if token[0] in comments)
            yield Unmarked(name, tuple(_spans(data, tokens, sorted(set(found)))))


def _is_comment(token: bytes) -> bool:
    return token.startswith((b"//", b"/*"))


def _spans(
    data: bytes, tokens: Sequence[re.Match[bytes]], places: Sequence[int]
) -> Iterator[tuple[int, int]]:
    """One for each run of neighbouring tokens, with its line's end if it fills whole lines."""
    for _, run in groupby(enumerate(places), lambda each: each[1] - each[0]):
        members = [tokens[place] for _, place in run]
        start, end = members[0].start(), members[-1].end()
        line = data.rfind(b"\n", 0, start) + 1
        rest = None if data[line:start].strip() else _LINE_END.match(data, end)
        yield (line, rest.end()) if rest else (start, end)


def _definitions(text: bytes) -> Iterator[bytes]:
    """Each function and macro of a part. The conditions around them may hold the user's too."""
    pending = b""
    for line in re.sub(rb"//[^\n]*|\\\n", b"", text).splitlines(keepends=True):
        pending += line
        if pending.count(b"{") == pending.count(b"}") and not line.startswith(b"template"):
            if pending.strip() and not _CONDITION.match(pending):
                yield pending
            pending = b""


@cache
def _written() -> dict[str, bytes]:
    entries = Path(__file__).with_name("unmarked_parts.txt").read_bytes().split(b"==> ")[1:]
    return {name.decode(): text for name, _, text in (e.partition(b"\n") for e in entries)}
