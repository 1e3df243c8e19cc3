"""Looks for scripts and sub-folders that describe an extension, where the project's folder does not."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from kernelwright.base.program import PROGRAM
from kernelwright.base.text import read_or_empty
from kernelwright.project.script.loads import has_loader
from kernelwright.project.sources import MAX_SEARCHED_FOLDERS, own_folders

_MAX_SCRIPTS, _MAX_NAMED = 2000, 8
# What a file of each name says if it describes an extension.
_PATTERNS = {
    "setup.py": r"(CUDA|Cpp)Extension|(?i:cmake)|skbuild",
    "build.toml": r"\[(kernel\.|torch-noarch)",
    "pyproject.toml": r"\[tool\.kernelwright",
    "CMakeLists.txt": r"(?is)^(?=.*\bproject\s*\()(?=.*\b(torch|cuda|hip)\b)",
}


def what_would_describe(root: Path) -> Iterator[str]:
    """Sentences that name them, each with the option that reads it."""
    found = islice(own_folders(root), MAX_SEARCHED_FOLDERS)
    files = [folder / name for folder, _, names in found for name in names if name.endswith(".py")]
    if scripts := [path for path in files[:_MAX_SCRIPTS] if has_loader(read_or_empty(path))]:
        yield f"To read a script that loads one, add {_options('--script', scripts)}."
        yield f"`{PROGRAM} test.run` needs none: it builds whatever the tests load."
    if folders := folders_with_projects(root):
        yield f"To read a folder that holds one, add {_options('--project', folders)}."


def folders_with_projects(root: Path) -> list[Path]:
    found = islice(own_folders(root), 1, MAX_SEARCHED_FOLDERS)
    return [folder for folder, inner, names in found if _describes(folder, [*inner, *names])]


def _describes(folder: Path, names: Sequence[str]) -> bool:
    matches = (
        re.search(pattern, read_or_empty(folder / name))
        for name, pattern in _PATTERNS.items()
        if name in names
    )
    return "csrc" in names or "torch-ext" in names or any(matches)


def _options(option: str, paths: Sequence[Path]) -> str:
    named = (f"`{option} {shlex.quote(os.path.relpath(path))}`" for path in paths[:_MAX_NAMED])
    more = len(paths) - _MAX_NAMED
    return " or ".join(named) + (f", or one of {more} more" if more > 0 else "")
