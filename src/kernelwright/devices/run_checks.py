"""The check for a program that ran on a device, with whatever the emulator found."""

from __future__ import annotations

from dataclasses import replace

from kernelwright.base.checks import Check, Code, Finding, SkipReason, with_targets_not_run
from kernelwright.base.results import Emulation, Result
from kernelwright.building.failed_commands import run_failure


def run_check(check_id: str, result: Result, summary: str, file: str | None = None) -> Check:
    """A pass with this summary, or else what went wrong. `file` is the script that was run."""
    check = _outcome(check_id, result, summary, file)
    return with_targets_not_run(with_warnings(check, result), result.targets_not_run)


def with_warnings(check: Check, result: Result) -> Check:
    """The check, with the emulator's warnings after its own findings."""
    if not (result.emulation and result.emulation.warnings):
        return check
    findings = tuple(dict.fromkeys([*check.findings, *result.emulation.warnings]))
    status = "warn" if check.status == "pass" else check.status
    return replace(check, status=status, findings=findings)


def _outcome(check_id: str, result: Result, summary: str, file: str | None) -> Check:
    passed = Check(check_id, "pass", summary, seconds=result.seconds, log=result.log)
    emulation = result.emulation
    if emulation is None:
        return passed if result.ok else run_failure(check_id, result, file)
    if emulation.was_stopped:
        check = _recorded(passed, result, emulation)
    elif result.ok:
        check = passed
    else:
        check = run_failure(check_id, result, file)
        findings = tuple(explained(finding, result) for finding in check.findings)
        summary = f"fails on an emulated {emulation.arch}: {result.ending}"
        check = replace(check, summary=summary, findings=findings)
    if check.status == "skip":
        return check
    return replace(check, summary="; ".join([check.summary, *emulation.notes]), emulated=True)


def no_kernel_ran(check: Check) -> Check:
    """Fail a run of tests that passed without testing the library."""
    cause = "No kernel of the project ran, so these tests say nothing about it."
    fix = (
        "Select tests that import the package and call its ops on the device in "
        "KERNELWRIGHT_DEVICE. If they were skipped, `pytest -rs` says why."
    )
    summary = f"no kernel of the project ran: {check.summary}"
    findings = (Finding(Code.RUN_FAILED, cause, fix),)
    return replace(check, status="fail", summary=summary, findings=findings)


def _recorded(check: Check, result: Result, emulation: Emulation) -> Check:
    """The program's own exit status says nothing after a kernel was stopped."""
    limits, status = emulation.limits, result.status
    if not emulation.is_required:
        limits = tuple(_as_not_emulated(each, result.seconds) for each in limits)
        has_hung = any(fault.code == Code.TIMEOUT for fault in emulation.faults)
        status = "timeout" if has_hung else "fail"
    if not (emulation.faults or emulation.is_required):
        skip = replace(check, status="skip", summary=f"not run to its end: {limits[0].cause}")
        reason: SkipReason | None = "no-hardware" if emulation.only_lacks_features else None
        return replace(skip, findings=limits, skip_reason=reason)
    findings = (*emulation.faults, *limits)
    codes = ", ".join(dict.fromkeys(finding.code for finding in findings))
    summary = f"fails on an emulated {emulation.arch}: {codes}"
    return replace(check, status=status, summary=summary, findings=findings)


def _as_not_emulated(finding: Finding, seconds: float) -> Finding:
    if finding.code == Code.NOT_EMULATED:
        return finding
    cause = f"The emulated run was stopped after {seconds:.0f} s. {finding.cause}"
    return replace(finding, code=Code.NOT_EMULATED, cause=cause)


def explained(finding: Finding, result: Result) -> Finding:
    """The finding for a script that failed, with what the emulator can tell of that."""
    explanation = result.emulation.explanations.get("") if result.emulation else None
    is_plain = finding.code == Code.RUN_FAILED
    return explanation.added_to(finding) if explanation and is_plain else finding
