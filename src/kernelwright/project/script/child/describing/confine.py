"""Stops a script that is about to change something, such as by cloning a repository.

This is for scripts that no build of the project would run. It guards against accidents only.
"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable
from typing import Any

from .answers import Finished, answer

_CHANGES_A_PATH = re.compile(
    r"os\.(mkdir|remove|rmdir|rename|(sym)?link|chmod|truncate)|shutil\..*"
)
_STARTS_A_PROGRAM = re.compile(r"subprocess\.Popen|os\.(system|exec|spawn)")
_ONLY_ASKS = re.compile(r"--version|-dump\w*version| -V\b|\b(which|uname|rev-parse|describe)\b")


def confine(is_own: Callable[[str], bool]) -> None:
    def in_project(path: Any) -> bool:
        is_path = isinstance(path, str | bytes | os.PathLike)
        return is_path and is_own(os.path.abspath(os.fsdecode(path)))  # noqa: PTH100

    def effect(event: str, arguments: tuple[Any, ...]) -> str:
        if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
            return "writes to the project" if in_project(arguments[0]) else ""
        if _CHANGES_A_PATH.fullmatch(event):
            return "writes to the project" if any(map(in_project, arguments[:2])) else ""
        if _STARTS_A_PROGRAM.fullmatch(event):
            words = re.sub(r"[',]", "", repr(arguments[:2]))
            return "" if _ONLY_ASKS.search(words) else "runs another program"
        return "uses the network" if event in ("socket.connect", "socket.getaddrinfo") else ""

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if what := effect(event, arguments):
            answer({"kind": "error", "text": f"it {what}", "line": None, "is_refused": True})
            raise Finished

    sys.addaudithook(audit)
