"""Git submodules that were never checked out."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path

from kernelwright.base.text import read_if_present

FETCH_SUBMODULES = "Run `git submodule update --init --recursive`."
_PATH = re.compile(r'^\s*path\s*=\s*"?([^"\n\0]+?)"?\s*$', re.MULTILINE)


def empty_submodules(root: Path) -> list[Path]:
    """The empty submodules of the repository around `root`. A source archive may have no `.git`."""
    with suppress(OSError):
        for folder in (root, *root.parents):
            if text := read_if_present(folder / ".gitmodules"):
                return [folder / name for name in _PATH.findall(text) if _is_empty(folder / name)]
            if (folder / ".git").exists():
                break
    return []


def _is_empty(folder: Path) -> bool:
    return not folder.is_dir() or all(entry.name.startswith(".") for entry in folder.iterdir())
