"""The record of an `--apply` in progress, from which the next run completes one that was killed.

It lies in the project, so that it is found by any user, and from any container.
"""

from __future__ import annotations

import fcntl
import json
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from kernelwright.base.checks import Code, Finding
from kernelwright.base.errors import Failure
from kernelwright.base.progress import Progress, Update
from kernelwright.base.stamps import digest

NAME = ".port-fix-journal"


@dataclass(frozen=True)
class Change:
    # A real path.
    path: Path
    # None for a new file.
    old: bytes | None
    new: bytes

    @property
    def draft(self) -> Path:
        """Where the content is written before it is renamed. A later run finds it by this name."""
        return self.path.with_name(f".{digest(self.path.name)}.draft")


def is_pending(root: Path) -> bool:
    return os.path.lexists(root / NAME)


def encoded(root: Path, changes: Sequence[Change]) -> bytes:
    # Latin-1 takes any bytes through JSON.
    entries = [
        {
            "file": str(each.path.relative_to(root)),
            "old": None if each.old is None else each.old.decode("latin-1"),
            "new": each.new.decode("latin-1"),
        }
        for each in changes
    ]
    return json.dumps(entries).encode()


def read(root: Path) -> list[Change]:
    """Empty if the run was killed while it wrote the journal, and so before it changed a file."""
    try:
        return [_change(root, **entry) for entry in json.loads((root / NAME).read_bytes())]
    except json.JSONDecodeError:
        return []
    except (ValueError, TypeError, AttributeError):
        cause = f"{NAME} is not a journal that port.fix wrote for this project."
        fix = "Delete it, and run port.fix again."
        raise Failure(Finding(Code.FILE_SYSTEM, cause, fix, NAME)) from None


def _change(root: Path, file: str, old: str | None, new: str) -> Change:
    path = Path(os.path.realpath(root / file))
    if root not in path.parents:
        raise ValueError(file)
    return Change(path, None if old is None else old.encode("latin-1"), new.encode("latin-1"))


@contextmanager
def locked(root: Path, limit: float, progress: Progress) -> Iterator[None]:
    """Keep other runs of port.fix out. The lock is on the folder itself, so it leaves no file."""
    folder = os.open(root, os.O_RDONLY)
    try:
        deadline = time.monotonic() + limit
        if not _try_lock(folder):
            waiting = "waiting for another port.fix"
            progress(Update(doing=waiting, line=waiting))
        while not _try_lock(folder):
            if time.monotonic() > deadline:
                cause = f"Waited {limit:g} s for another port.fix of this project."
                fix = "Let it finish or stop it, or raise --timeout."
                raise Failure(Finding(Code.TIMEOUT, cause, fix), status="timeout")
            time.sleep(0.1)
        yield
    finally:
        os.close(folder)


def _try_lock(folder: int) -> bool:
    # Some cluster file systems have no locks, which is no reason to refuse the port.
    with suppress(OSError):
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True
