"""Stops a script that is about to change something, such as by cloning a repository.

This is for scripts that no build of the project would run. It guards against accidents only.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from typing import Any

from .answers import Finished, answer
from .events import listeners

_ONLY_ASKS = re.compile(r"--version|-dump\w*version| -V\b|\b(which|uname|rev-parse|describe)\b")


def confine(is_own: Callable[[str], bool]) -> None:
    def in_project(path: Any) -> bool:
        is_path = isinstance(path, str | bytes | os.PathLike)
        return is_path and is_own(os.path.abspath(os.fsdecode(path)))  # noqa: PTH100

    def effect(kind: str, arguments: tuple[Any, ...]) -> str:
        if kind in ("write", "change"):
            paths = arguments[:1] if kind == "write" else arguments[:2]
            return "writes to the project" if any(map(in_project, paths)) else ""
        if kind in ("popen", "start"):
            words = re.sub(r"[',]", "", repr(arguments[:2]))
            return "" if _ONLY_ASKS.search(words) else "runs another program"
        return "uses the network" if kind == "network" else ""

    def stop(kind: str, arguments: tuple[Any, ...]) -> None:
        if what := effect(kind, arguments):
            answer({"kind": "error", "text": f"it {what}", "line": None, "is_refused": True})
            raise Finished

    listeners.append(stop)
