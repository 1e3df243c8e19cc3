"""Turns exceptions into checks, and applies the options that change a check's status."""

from __future__ import annotations

import errno
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from kernelwright.base.checks import Check, Code, Finding, Status, pass_unless
from kernelwright.base.errors import Failure
from kernelwright.base.program import PROGRAM
from kernelwright.context.settings import Settings
from kernelwright.diagnose.skew import Mismatch

NO_GPU_FIX = f"Run `{PROGRAM} env.gpus` to see why, or drop --require-gpu."
_REAL_GPU_FIX = "Drop either --emulate always or --require-gpu."


def catch_failures(check_id: str, checks: Iterable[Check]) -> Iterator[Check]:
    """Yield the checks. If making them raises a Failure or an OSError, yield that as a check."""
    try:
        yield from checks
    except (Failure, OSError) as error:
        yield failed_check(check_id, error)


def failed_check(check_id: str, error: Failure | OSError) -> Check:
    failure = error if isinstance(error, Failure) else Failure(_file_system_finding(error))
    return failure.check(check_id)


def timed(checks: Iterable[Check]) -> Iterator[Check]:
    """Give a check that has no time of its own the time since the one before."""
    last = time.monotonic()
    for check in checks:
        now = time.monotonic()
        yield replace(check, seconds=check.seconds or now - last)
        last = now


def mismatch_check(
    check_id: str, mismatches: Sequence[Mismatch], summary: str, *, allowed: bool
) -> Check:
    """A check for version skew. With `allowed`, for --allow-version-mismatch, it only warns."""
    is_fatal = not allowed and any(mismatch.fatal for mismatch in mismatches)
    status: Status = "fail" if is_fatal else "warn"
    return pass_unless(check_id, [each.finding for each in mismatches], summary, otherwise=status)


def apply_strict(check: Check, settings: Settings) -> Check:
    """Fail a warning, a skip or an emulated result if --strict or --require-gpu asks for that."""
    if check.status == "skip" and check.skip_reason:
        if not (settings.require_gpu and check.skip_reason == "no-hardware"):
            return check
        finding = Finding(Code.NO_GPU, check.summary, NO_GPU_FIX)
        return replace(check, status="fail", findings=(*check.findings, finding))
    if settings.require_gpu and check.emulated and not check.failed:
        cause = f"{check.id} ran on the emulator, not on a GPU."
        finding = Finding(Code.NO_GPU, cause, _REAL_GPU_FIX)
        return replace(check, status="fail", findings=(*check.findings, finding))
    if settings.strict and check.status in ("warn", "skip"):
        return replace(check, status="fail", summary=f"{check.summary} (--strict)")
    return check


def _file_system_finding(error: OSError) -> Finding:
    cause = f"{error.filename or 'A file'} cannot be used: {error.strerror or error}."
    move = "or move the output with KERNELWRIGHT_BUILD_DIR and KERNELWRIGHT_CACHE_DIR"
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return Finding(Code.DISK_FULL, cause, f"Free some space, {move}.")
    return Finding(Code.FILE_SYSTEM, cause, f"Check the path and its permissions, {move}.")
