"""Finds where the user wrote each line of a string, and moves findings there.

A script may join, format, dedent or read its strings, so lines are found by their text.
"""

from __future__ import annotations

import os
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from kernelwright.base.checks import Check, Finding
from kernelwright.base.text import read_or_empty
from kernelwright.project.model import Extension, Origin

# A line such as `}` is found in too many places to say where a string is.
_SHORTEST_CLUE = 6
_MAX_CANDIDATES, _MAX_COMPARED, _MAX_SKIPPED = 20, 100, 3
# On one line of Python, a line of a string starts and ends at one of these.
_LINE_ENDS = [re.compile(rf"\\n|(?<!\\){quote}") for quote in ('"', "'", '"{3}', "'{3}")]
_IGNORED = re.compile(r"[\s\\]+|(?<=\{)\{+|(?<=\})\}+")

# For the text of each line, the places that have it, in order.
Index = Mapping[str, Sequence[Origin]]


def index_of(files: Iterable[str]) -> Index:
    index: dict[str, list[Origin]] = {}
    for path in sorted(set(map(Path, files))):
        text = read_or_empty(path)
        # A script's other files may be binary data.
        for number, line in enumerate([] if "\0" in text else text.split("\n"), 1):
            parts = [line, *(part for end in _LINE_ENDS for part in end.split(line))]
            for key in filter(None, set(map(_key, parts))):
                index.setdefault(key, []).append((path, number))
    return index


def origins_of(pieces: Iterable[str], index: Index, call: Origin) -> tuple[Origin, ...]:
    """The origin of each line. What is in no file, as torch's own lines, is put at the call."""
    origins: list[Origin] = []
    for piece in pieces:
        keys = [_key(line) for line in re.split(r"\r\n?|\n", piece)]
        origins += _filled_in(_found(keys, index, call), len(keys), call)
    return tuple(origins)


def at_origins(check: Check, extensions: Iterable[Extension]) -> Check:
    """The check, with each line of a generated or copied file replaced by the line that the user wrote."""
    files = {
        os.path.relpath(path, each.root): (each, path)
        for each in extensions
        for path in (*each.origins, *each.copies)
    }
    if not (files and check.findings):
        return check

    def place(file: str, line: int) -> tuple[str, int]:
        extension, path = files[file]
        if path in extension.copies:
            return extension.label(path), line
        origins = extension.origins[path]
        origin, number = origins[min(line, len(origins)) - 1]
        return extension.label(origin), number

    def reworded(text: str) -> str:
        named = rf"({'|'.join(map(re.escape, files))}):(\d{{1,9}})"
        return re.sub(named, lambda at: "{}:{}".format(*place(at[1], int(at[2]))), text)

    def moved(finding: Finding) -> Finding:
        if finding.file in files:
            file, line = place(finding.file, finding.line or 1)
            finding = replace(finding, file=file, line=line)
        return replace(finding, cause=reworded(finding.cause), fix=reworded(finding.fix))

    findings = tuple(dict.fromkeys(map(moved, check.findings)))
    return replace(check, summary=reworded(check.summary), findings=findings)


def _key(line: str) -> str:
    """Without what differs between a line and its spelling in a string, or in an f-string."""
    return _IGNORED.sub("", line)


def _found(keys: Sequence[str], index: Index, call: Origin) -> dict[int, Origin]:
    """The origins of the lines that are in a file as they are."""
    found: dict[int, Origin] = {}
    last = None
    for number, key in enumerate(keys):
        origin = None if last is None else _following(key, index, found[last], number - last)
        if origin is None and len(key) >= _SHORTEST_CLUE and key in index:
            origin = _best_start(keys[number : number + _MAX_COMPARED], index, call)
        if origin:
            found[last := number] = origin
    return found


def _following(key: str, index: Index, previous: Origin, distance: int) -> Origin | None:
    """The line with this text that comes about `distance` lines after `previous`."""
    path, line = previous
    places = index.get(key, ())
    # Several lines of a string may share one line of Python, and a backslash joins two of those.
    for start in (line + distance, line):
        at = bisect_left(places, (path, start))
        if at < len(places) and places[at] <= (path, line + distance + _MAX_SKIPPED):
            return places[at]
    return None


def _best_start(keys: Sequence[str], index: Index, call: Origin) -> Origin:
    """Of the places with the first line, the one that goes on alike, or else is nearest the call."""

    def score(start: Origin) -> tuple[int, bool, int]:
        alike = (_following(key, index, start, number) for number, key in enumerate(keys))
        return sum(map(bool, alike)), start[0] == call[0], -abs(start[1] - call[1])

    places = index[keys[0]]
    at = max(bisect_left(places, call) - _MAX_CANDIDATES, 0)
    return places[0] if len(places) == 1 else max(places[at : at + 2 * _MAX_CANDIDATES], key=score)


def _filled_in(found: Mapping[int, Origin], count: int, call: Origin) -> Iterator[Origin]:
    """A line that formatting has changed is counted from the nearest one that was found."""
    numbers = list(found)
    for number in range(count):
        at = bisect_left(numbers, number)
        if not numbers or number in found:
            yield found.get(number, call)
            continue
        nearest = numbers[max(at - 1, 0)]
        path, line = found[nearest]
        counted = (path, max(line + number - nearest, 1))
        after = found[numbers[at]] if at < len(numbers) else counted
        yield min(counted, after) if after >= (path, line) else counted
