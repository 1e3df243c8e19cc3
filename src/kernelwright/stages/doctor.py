"""doctor: runs every stage that is part of it, then names the first cause."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from kernelwright.base import process
from kernelwright.base.checks import Check, Code, Finding, worst_status
from kernelwright.base.errors import NoProject, UsageError
from kernelwright.base.progress import Update
from kernelwright.building.compile import in_source_order
from kernelwright.building.failed_commands import build_findings
from kernelwright.context.model import Context
from kernelwright.context.outcomes import apply_strict, catch_failures
from kernelwright.machine.torch_locks import find_locks, locks_check
from kernelwright.registry.call import call_stage
from kernelwright.registry.declare import built_in_stages, stage
from kernelwright.registry.model import Stage
from kernelwright.registry.options import PARTIAL_BUILD, Option
from kernelwright.registry.project_stages import missed_stages, project_stages

_COMMAND = Option(
    "command", str, 'Watch and diagnose this build command instead, such as "python build.py".'
)
_BUNDLE = Option(
    "bundle", Path, "Write the report, commands and logs to this zip, for a bug report."
)


@stage("doctor", options=(_COMMAND, _BUNDLE, *PARTIAL_BUILD))
def doctor(
    context: Context, command: str | None = None, bundle: Path | None = None
) -> Iterator[Check]:
    """Check the machine and the project, then name the first cause and its fix."""
    if command is not None and not command.strip():
        raise UsageError('--command needs a command, such as "python build.py".')
    steps = _watch(context, command) if command else _run_stages(replace(context, will_build=True))
    checks = _with_first_cause(context, steps)
    yield from checks if bundle is None else _bundled(context, checks, bundle)


def _with_first_cause(context: Context, steps: Iterator[Check]) -> Iterator[Check]:
    checks = []
    for check in steps:
        checks.append(apply_strict(check, context.settings))
        yield checks[-1]
    yield _first_cause(in_source_order(checks))


def _bundled(context: Context, steps: Iterator[Check], option: Path) -> Iterator[Check]:
    """Pass the checks on, and write the bundle however they end: after Ctrl-C it matters most."""
    # Imported here, since every task imports this module.
    from kernelwright.report.bundle import Bundle

    names = [each.name for each in built_in_stages("doctor")]
    bundle = Bundle(str(option), names, context.settings.run_with)
    path, checks = bundle.path(), []
    with process.recording() as commands:
        try:
            for check in catch_failures("doctor", steps):
                checks.append(check)
                yield check
        except KeyboardInterrupt:
            checks.append(Check("doctor", "fail", "interrupted"))
            raise
        finally:
            bundle.write(checks, list(commands))
            context.progress(Update(line=f"wrote {path}; read it before you share it"))


def _run_stages(context: Context) -> Iterator[Check]:
    # Why each stage did not succeed, for the stages that need it.
    blockers: dict[str | None, str] = {}
    reported: set[Finding] = set()
    for each in built_in_stages("doctor"):
        yield from _run_one(each, context, blockers, reported)
    stages, failed = project_stages(context)
    yield from failed
    yield from missed_stages(context, "doctor")
    for each in stages:
        if "doctor" in each.part_of:
            yield from _run_one(each, context, blockers, reported)


def _run_one(
    each: Stage, context: Context, blockers: dict[str | None, str], reported: set[Finding]
) -> Iterator[Check]:
    name = each.name
    if each.needs in blockers:
        blockers[name] = blockers[each.needs]
        yield Check(name, "skip", f"not run: {blockers[name]}", stage=name)
        return
    try:
        for check in call_stage(each, context):
            if check.failed:
                blockers[name] = f"{name} failed"
                # One cause, such as a missing torch, would otherwise fail stage after stage.
                ours = [finding for finding in check.findings if isinstance(finding.code, Code)]
                if ours and reported.issuperset(check.findings):
                    check = Check(check.id, "skip", f"as above: {check.summary}", stage=name)
                reported.update(ours)
            yield check
    except NoProject as error:
        blockers[name] = f"{context.root} holds no extension"
        summary = f"not run: {blockers[name]}"
        yield Check(name, "skip", summary, details=(str(error),), stage=name)


def _watch(context: Context, command: str) -> Iterator[Check]:
    locks = locks_check("doctor:locks", context.torch_if_usable(), context.root)
    yield locks
    if locks.failed:
        yield Check("doctor:command", "skip", "not run: it could wait on that lock for ever")
        return
    before = {lock.path for lock in find_locks(context.root)}
    log = context.log_file("command")
    context.progress(Update(doing=command, line=f"running it, with its output in {log}"))
    try:
        result = process.run(
            ["sh", "-c", command],
            limit=context.limits.compile,
            cwd=context.root,
            env={"PYTHONUNBUFFERED": "1"},
            log=log,
        )
    finally:
        # A build that we killed leaves torch's lock behind, and the next one would hang on it.
        for lock in find_locks(context.root):
            if lock.state == "stale" and lock.path not in before:
                lock.path.unlink(missing_ok=True)
    findings = () if result.ok else tuple(build_findings(result, context.root))
    summary = "the command succeeded" if result.ok else f"the command failed: {result.ending}"
    yield Check("doctor:command", result.status, summary, findings, result.seconds, log)


def _first_cause(checks: Sequence[Check]) -> Check:
    status = worst_status(checks)
    problems = [c for c in checks if c.failed] or [c for c in checks if c.status == "warn"]
    if not problems:
        skipped = sum(check.status == "skip" for check in checks)
        summary = f"nothing is wrong; {skipped} checks could not run here"
        if emulated := sum(check.emulated for check in checks):
            summary += f", and {emulated} ran on the emulator"
        return Check("doctor", status, summary)
    first = problems[0]
    opening = "the first cause" if first.failed else "nothing failed; the first warning"
    summary = f"{opening} is in {first.id}: {first.summary}"
    return Check("doctor", status, summary, first.findings[:1], log=first.log)
