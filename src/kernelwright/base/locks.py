"""Locks between processes, with a limit on the wait."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kernelwright.base.checks import Code, Finding
from kernelwright.base.errors import Failure
from kernelwright.base.progress import Progress, Update, no_progress


@contextmanager
def lock_file(
    path: Path, limit: float, what: str, progress: Progress = no_progress
) -> Iterator[None]:
    """Hold an OS lock, which cannot outlive its holder, waiting at most `limit` seconds."""
    from filelock import FileLock, Timeout

    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path)
    try:
        try:
            lock.acquire(timeout=0)
        except Timeout:
            progress(Update(doing=f"waiting for {what}", line=f"waiting for {what}"))
            lock.acquire(timeout=limit)
    except Timeout:
        cause = f"Waited {limit:g} s for {what}, which holds the lock {path}."
        fix = "Let it finish or stop it (a suspended job keeps its lock), or raise --timeout."
        raise Failure(Finding(Code.TIMEOUT, cause, fix), status="timeout") from None
    try:
        yield
    finally:
        lock.release()
