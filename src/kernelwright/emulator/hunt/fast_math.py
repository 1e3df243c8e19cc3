"""Finds out whether a kernel was compiled with -ffast-math, from the commands of its build."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from kernelwright.builder.folders import COMPILE_COMMANDS

_SWITCHES = {"-ffast-math": True, "-Ofast": True, "-ffp-model=fast": True, "-fno-fast-math": False}


def fast_math_source(library: Path, symbol: str, root: Path) -> str | None:
    """The kernel's source, if every one that holds a kernel of this name has the flag."""
    # A trial library lies one folder further down than others.
    for folder in library.resolve().parents[:2]:
        with suppress(OSError, ValueError):
            steps = json.loads((folder / COMPILE_COMMANDS).read_bytes())
            if not any(_has_fast_math(step["arguments"]) for step in steps):
                return None
            name = symbol.encode() + b"\0"
            holders = [step for step in steps if name in (folder / step["output"]).read_bytes()]
            if holders and all(_has_fast_math(step["arguments"]) for step in holders):
                return os.path.relpath(holders[0]["file"], root)
            return None
    return None


def _has_fast_math(command: Sequence[str]) -> bool:
    words = [*command, *os.environ.get("HIPCC_COMPILE_FLAGS_APPEND", "").split()]
    for_device = [word for before, word in pairwise(words) if before != "-Xarch_host"]
    return next((_SWITCHES[word] for word in reversed(for_device) if word in _SWITCHES), False)
