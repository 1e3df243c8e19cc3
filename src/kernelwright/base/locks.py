"""Locks between processes, with a limit on the wait."""

from __future__ import annotations

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from kernelwright.base.checks import Code, Finding
from kernelwright.base.errors import Failure
from kernelwright.base.progress import Progress, Update, no_progress


@contextmanager
def lock_file(
    path: Path, limit: float, holder: str, progress: Progress = no_progress
) -> Iterator[None]:
    """Hold an OS lock, which cannot outlive its holder, waiting at most `limit` seconds.

    If `path` is a folder, the lock is on the folder itself, and leaves no file in it.
    """
    with ExitStack() as held:
        deadline = time.monotonic() + limit
        if not (is_held := _try_lock(path, held)):
            progress(Update(doing=f"waiting for {holder}", line=f"waiting for {holder}"))
        while not is_held:
            if time.monotonic() > deadline:
                cause = f"Waited {limit:g} s for {holder}, which holds the lock {path}."
                fix = (
                    "Let it finish or stop it (a suspended job keeps its lock), or raise --timeout."
                )
                raise Failure(Finding(Code.TIMEOUT, cause, fix), status="timeout")
            time.sleep(0.05)
            is_held = _try_lock(path, held)
        yield


def _try_lock(path: Path, held: ExitStack) -> bool:
    if path.is_dir():
        folder = os.open(path, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(folder)
            return False
        except OSError:
            pass  # Some cluster file systems cannot lock a folder, which is no reason to fail.
        held.callback(os.close, folder)
        return True
    from filelock import FileLock, Timeout

    path.parent.mkdir(parents=True, exist_ok=True)
    with suppress(Timeout):
        held.enter_context(FileLock(path, timeout=0))
        return True
    return False
