"""build.each: every source alone, and all their problems as one porting list."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from kernelwright.builder.execute import execute
from kernelwright.builder.plan import Plan, planned
from kernelwright.checks import Check, Finding, worst_status
from kernelwright.port.lanes import lane_findings
from kernelwright.progress import Progress
from kernelwright.project.model import Source
from kernelwright.settings import Settings
from kernelwright.stages.compiling import step_check
from kernelwright.stages.targets import Job, for_each_job

_MOST_PLACES = 12


def each(settings: Settings, progress: Progress) -> Iterator[Check]:
    """Compile each source alone, with a verdict and a time for each."""

    def work(job: Job) -> Iterator[Check]:
        with planned(job.extension, job.target, settings, progress) as plan:
            doubts = _lane_doubts(plan)
            for outcome in execute(plan, plan.compiles, settings, progress):
                check = step_check(job.id_of(outcome.step.label), plan, outcome)
                if outcome.step.source in doubts:
                    status = check.status if check.failed else "warn"
                    findings = (*check.findings, *doubts[outcome.step.source])
                    check = replace(check, status=status, findings=findings)
                yield check

    checks = []
    for check in for_each_job("build.each", settings, work):
        checks.append(check)
        yield check
    yield from _porting_list(checks)


def _lane_doubts(plan: Plan) -> dict[Source | None, list[Finding]]:
    """A header's findings go to the first source that reaches it."""
    if not any(arch.startswith("gfx9") for arch in plan.target.archs):
        return {}
    label = plan.extension.label
    by_file = {
        p: found
        for p, text in plan.scan.texts.items()
        if (found := list(lane_findings(text, label(p))))
    }
    doubts: dict[Source | None, list[Finding]] = {}
    for source in plan.extension.sources:
        if source.on_device and by_file:
            for path in sorted(plan.scan.reach(source.path) & by_file.keys()):
                doubts.setdefault(source, []).extend(by_file.pop(path))
    return doubts


def _porting_list(checks: Sequence[Check]) -> Iterator[Check]:
    findings = dict.fromkeys(
        finding for check in checks for finding in check.findings if finding.file
    )
    if len(findings) < 2:
        return
    causes: dict[tuple[str, str], list[str]] = {}
    for finding in findings:
        causes.setdefault((finding.code, finding.cause), []).append(finding.location)
    details = []
    for (code, cause), places in sorted(causes.items(), key=lambda item: -len(item[1])):
        more = f" and {len(places) - _MOST_PLACES} more" if len(places) > _MOST_PLACES else ""
        details += [f"[{code}] {cause}", f"    {', '.join(places[:_MOST_PLACES])}{more}"]
    yield Check(
        "build.each:porting-list",
        worst_status(check for check in checks if check.findings),
        f"{len(findings)} places to change, by cause",
        details=tuple(details),
        data={"causes": [{"code": c, "cause": why, "places": p} for (c, why), p in causes.items()]},
    )
