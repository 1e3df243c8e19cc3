"""Looks for scripts and sub-folders that describe an extension, where the project's folder does not."""

from __future__ import annotations

import os
import re
import shlex
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from kernelwright.base.program import PROGRAM
from kernelwright.base.text import read_text
from kernelwright.project.script.loads import has_loader
from kernelwright.project.sources import NOT_THE_PROJECTS

# The folder may be a home folder, and this is only a hint.
_MOST_FOLDERS, _MOST_SCRIPTS, _MOST_BYTES, _MOST_NAMED = 2000, 2000, 1_000_000, 8
# What a file of each name says if it describes an extension.
_PATTERNS = {
    "setup.py": r"(CUDA|Cpp)Extension|(?i:cmake)|skbuild",
    "build.toml": r"\[kernel\.",
    "pyproject.toml": r"\[tool\.kernelwright",
    "CMakeLists.txt": r"(?is)^(?=.*\bproject\s*\()(?=.*\b(torch|cuda|hip)\b)",
}


def what_would_describe(root: Path) -> Iterator[str]:
    """Sentences that name them, each with the option that reads it."""
    folders, files = [], []
    for folder, names in islice(_shallowest_first(root), _MOST_FOLDERS):
        if folder != root and _describes(folder, names):
            folders.append(folder)
        files += [folder / name for name in names if name.endswith(".py")]
    if scripts := [path for path in files[:_MOST_SCRIPTS] if has_loader(small_text(path))]:
        yield f"To read a script that loads one, add {_options('--script', scripts)}."
        yield f"`{PROGRAM} test.run` needs none: it builds whatever the tests load."
    if folders:
        yield f"To read a folder that holds one, add {_options('--project', folders)}."


def files_near(root: Path) -> Iterator[Path]:
    """The entries of the project's shallowest folders."""
    folders = islice(_shallowest_first(root), _MOST_FOLDERS)
    return (folder / name for folder, names in folders for name in names)


def _shallowest_first(root: Path) -> Iterator[tuple[Path, list[str]]]:
    pending = deque([root])
    while pending:
        folder = pending.popleft()
        _, inner, names = next(os.walk(folder), ("", [], []))
        if folder == root or {*inner, *names}.isdisjoint(NOT_THE_PROJECTS):
            yield folder, sorted([*names, *inner])
            own = (n for n in sorted(inner) if n[0] != "." and n not in ("build", "site-packages"))
            pending += (folder / name for name in own if not os.path.islink(folder / name))  # noqa: PTH114


def _describes(folder: Path, names: Sequence[str]) -> bool:
    matches = (
        re.search(pattern, small_text(folder / name))
        for name, pattern in _PATTERNS.items()
        if name in names
    )
    return "csrc" in names or "torch-ext" in names or any(matches)


def small_text(path: Path) -> str:
    with suppress(OSError):
        if path.is_file() and path.stat().st_size < _MOST_BYTES:
            return read_text(path)
    return ""


def _options(option: str, paths: Sequence[Path]) -> str:
    named = (f"`{option} {shlex.quote(os.path.relpath(path))}`" for path in paths[:_MOST_NAMED])
    more = len(paths) - _MOST_NAMED
    return " or ".join(named) + (f", or one of {more} more" if more > 0 else "")
