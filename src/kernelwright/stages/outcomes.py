"""What all stages share: turning errors into checks, and options into verdicts."""

from __future__ import annotations

import errno
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from kernelwright.checks import Check, Code, Finding, Status
from kernelwright.diagnose.skew import Mismatch
from kernelwright.errors import Failure
from kernelwright.program import PROGRAM
from kernelwright.settings import Settings


def guarded(check_id: str, checks: Iterable[Check]) -> Iterator[Check]:
    """The checks, and then a failed one if they could not all be made."""
    try:
        yield from checks
    except Failure as failure:
        yield failure.check(check_id)
    except OSError as error:
        yield Failure(_file_system_finding(error)).check(check_id)


def verdict(
    check_id: str, findings: Sequence[Finding], fine: str, status: Status = "fail"
) -> Check:
    """A pass with the summary `fine`, unless there are findings."""
    if not findings:
        return Check(check_id, "pass", fine)
    return Check(check_id, status, findings[0].cause, tuple(findings))


def lacking_hardware(check_id: str, reason: str) -> Check:
    return Check(check_id, "skip", reason, lacks_hardware=True)


def tolerated(skew: Check, settings: Settings) -> Check:
    """A skew check as --allow-version-mismatch sees it."""
    allowed = settings.allow_version_mismatch and skew.status == "fail"
    return replace(skew, status="warn") if allowed else skew


def mismatch_check(check_id: str, mismatches: Sequence[Mismatch], fine: str) -> Check:
    status: Status = "fail" if any(mismatch.fatal for mismatch in mismatches) else "warn"
    return verdict(check_id, [mismatch.finding for mismatch in mismatches], fine, status)


def judged(check: Check, settings: Settings) -> Check:
    """The check as --strict and --require-gpu see it."""
    if check.status == "skip" and check.lacks_hardware:
        if not settings.require_gpu:
            return check
        finding = Finding(
            Code.NO_GPU, check.summary, f"See `{PROGRAM} env.gpus`, or drop --require-gpu."
        )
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
