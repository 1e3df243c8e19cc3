"""Finds where a line of a source that hipRTC compiled stands in the project's files.

The source came as a string: from a literal, a file, or a template with its gaps filled. So it is
found by its text, and by that of the lines around it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from kernelwright.base.cache import cache_of
from kernelwright.base.text import read_or_empty
from kernelwright.emulator.hiprtc.compiling import SOURCES
from kernelwright.project.python_kernels import PythonKernels

_SUFFIXES = (".py", ".cu", ".cuh", ".hip", ".h", ".hpp", ".cpp", ".cc", ".inl", ".in", ".jinja")
# A line that a template has changed is found by those that are this near to it.
_NEAR = 2


def is_compiled_source(file: Path) -> bool:
    # By the folder's last names, since a program of the engine's has not the user's environment.
    return file.parent.parent.parts[-2:] == cache_of(SOURCES).parts[-2:]


@cache
def origin_of(source: Path, number: int, root: Path) -> tuple[Path, int] | None:
    """The file and line that the source agrees with best, unless another is as good."""
    lines = [line.strip() for line in read_or_empty(source).split("\n")]
    if number > len(lines):
        return None
    # A brace, or any one line, could be anywhere.
    telling = {index for index, line in enumerate(lines) if re.search(r"\w", line)}
    scores = {
        (file, number + shift): len(agreeing & telling)
        for file, text in _texts(root).items()
        for shift, agreeing in _alignments(lines, number - 1, telling, text)
    }
    best = max(scores.values(), default=0)
    places = [place for place, score in scores.items() if score == best]
    return places[0] if len(places) == 1 and best >= min(len(telling), 2) else None


@cache
def _texts(root: Path) -> dict[Path, str]:
    files = PythonKernels(root).files
    return {file: read_or_empty(file) for file in files if file.suffix in _SUFFIXES}


def _alignments(
    lines: Sequence[str], own: int, telling: set[int], text: str
) -> Iterator[tuple[int, set[int]]]:
    """Each way to lay the source over `text` that fits at the line `own`.

    It is how far the source is shifted, and which of its lines then agree.
    """
    before, after = set(range(own - _NEAR, own)), set(range(own + 1, own + _NEAR + 1))
    anchors = [index for index in telling & {*before, own, *after} if lines[index] in text]
    theirs = text.split("\n") if anchors else []
    for shift in {n - i for i in anchors for n, line in enumerate(theirs) if lines[i] in line}:
        overlap = range(max(0, -shift), min(len(lines), len(theirs) - shift))
        agreeing = {i for i in overlap if lines[i] and lines[i] in theirs[i + shift]}
        if own in agreeing or (agreeing & before and agreeing & after):
            yield shift, agreeing
