"""Reports the lock files that killed builds leave behind in torch's loader."""

from __future__ import annotations

import shlex
from pathlib import Path

from kernelwright.base.checks import Check, Code, Finding, Status, pass_unless
from kernelwright.base.program import PROGRAM
from kernelwright.machine.torch import Torch
from kernelwright.machine.torch_locks import Lock, find_locks

# From this release on torch uses an OS lock, so a leftover file does no harm.
_OS_LOCK_SINCE = (2, 14)


def locks_check(check_id: str, torch: Torch | None, root: Path) -> Check:
    if torch and torch.release >= _OS_LOCK_SINCE:
        return Check(check_id, "pass", f"a leftover lock cannot block torch {torch.version}")
    left = [lock for lock in find_locks(root) if lock.state != "live"]
    status: Status = "fail" if any(lock.state == "stale" for lock in left) else "warn"
    findings = [lock_finding(lock) for lock in left]
    return pass_unless(check_id, findings, "torch's loader left no lock", otherwise=status)


def lock_finding(lock: Lock) -> Finding:
    if lock.state == "stale":
        cause = f"A killed build left {lock.path}, and torch's loader would wait on it for ever."
        return Finding(Code.STALE_LOCK, cause, f"Run `{PROGRAM} build.clean --locks`.")
    cause = f"No process here holds {lock.path}, but another host's or user's build might."
    fix = f"If none does, run `{PROGRAM} build.clean --lock {shlex.quote(str(lock.path))}`."
    return Finding(Code.STALE_LOCK, cause, fix)
