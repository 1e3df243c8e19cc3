"""The Nox sessions. A repository adopts them by calling `add_sessions(__file__)` in its noxfile."""

from __future__ import annotations

import atexit
import os
import shutil
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import nox

import kernelwright.stages  # noqa: F401 (importing it declares our stages)
from kernelwright.base.errors import UsageError
from kernelwright.matrix.entries import read_entries
from kernelwright.matrix.session import run_entry
from kernelwright.matrix.summary import SessionResult, print_summary
from kernelwright.project.config import read_config

__all__ = ["add_sessions"]


def add_sessions(noxfile: str | Path) -> None:
    """Register a session for each matrix entry, `current`, and each of the `commands`."""
    root = Path(noxfile).resolve().parent
    try:
        config = read_config(root)
        entries = read_entries(config)
    except UsageError as error:
        sys.exit(f"kernelwright: {error}")
    rows: list[SessionResult] = []
    atexit.register(print_summary, rows)
    for entry in entries:
        tags = ["matrix"] if entry.has_own_venv else []
        _register(entry.name, entry.description, tags, partial(run_entry, entry, root, rows))
    for name, commands in config.commands.items():
        description = "Run " + ", ".join(" ".join(command) for command in commands)
        _register(name, description, [], partial(_run_commands, commands))


def _register(
    name: str, description: str, tags: list[str], work: Callable[[nox.Session], None]
) -> None:
    def session(session: nox.Session) -> None:
        work(session)

    session.__doc__ = description
    # Entries keep their own venvs: Nox cannot tell when a venv's torch is no longer the right one.
    nox.session(name=name, venv_backend="none", tags=tags, default=name == "current")(session)


def _run_commands(commands: Sequence[Sequence[str]], session: nox.Session) -> None:
    path = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    for number, command in enumerate(commands, 1):
        program = shutil.which(command[0], path=path) or command[0]
        extra = session.posargs if number == len(commands) else []
        session.run(program, *command[1:], *extra, env={"PATH": path}, external=True)
