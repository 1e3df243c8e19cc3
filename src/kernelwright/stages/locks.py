"""Stranded locks of torch's loader: reporting them, and `build.clean --locks`."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from pathlib import Path

from kernelwright.checks import Check, Code, Finding, Status
from kernelwright.errors import UsageError
from kernelwright.machine import torch_locks
from kernelwright.machine.torch import Torch
from kernelwright.machine.torch_locks import Lock
from kernelwright.program import PROGRAM
from kernelwright.settings import Settings
from kernelwright.stages.outcomes import verdict

# From this release on the lock is the OS's, and a file that is left means nothing.
_OS_LOCK_SINCE = (2, 14)


def locks_check(check_id: str, torch: Torch | None, settings: Settings) -> Check:
    if torch and torch.release >= _OS_LOCK_SINCE:
        return Check(
            check_id, "pass", f"torch {torch.version} cannot be held up by a leftover lock"
        )
    left = [lock for lock in torch_locks.find_locks(settings.root) if lock.state != "live"]
    status: Status = "fail" if any(lock.state == "stale" for lock in left) else "warn"
    return verdict(
        check_id, [_finding(lock) for lock in left], "torch's loader left no lock", status
    )


def remove_locks(settings: Settings, named: str | None) -> Iterator[Check]:
    if named is not None and not torch_locks.is_lock_file(Path(named)):
        raise UsageError(
            f"--lock: '{named}' is not one of torch's locks, an empty file named lock."
        )
    locks = (
        [torch_locks.examine(Path(named).absolute())]
        if named
        else torch_locks.find_locks(settings.root)
    )
    for lock in locks:
        check_id = f"build.clean:{lock.path}"
        if lock.state == "live":
            yield Check(check_id, "skip", "kept: a running build holds it")
        elif lock.state == "unsure" and not named:
            yield Check(check_id, "warn", "kept: its owner could be elsewhere", (_finding(lock),))
        else:
            lock.path.unlink(missing_ok=True)
            yield Check(check_id, "pass", "removed")
    if not locks:
        yield Check("build.clean:locks", "pass", "there is no lock to remove")


def _finding(lock: Lock) -> Finding:
    if lock.state == "stale":
        cause = f"A killed build left {lock.path}, and torch's loader would wait on it for ever."
        return Finding(Code.STALE_LOCK, cause, f"Run `{PROGRAM} build.clean --locks`.")
    cause = f"Nothing here holds {lock.path}, but a build on another host or of another user could."
    fix = f"If none does, run `{PROGRAM} build.clean --lock {shlex.quote(str(lock.path))}`."
    return Finding(Code.STALE_LOCK, cause, fix)
