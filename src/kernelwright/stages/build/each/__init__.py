"""build.each: compiles every source alone, and lists all their problems by cause."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kernelwright.base.checks import Check, worst_status
from kernelwright.builder.execute import Outcome
from kernelwright.building.compile import Job, in_source_order, run_steps, step_check
from kernelwright.building.jobs import for_each_job
from kernelwright.context.model import Context
from kernelwright.registry.declare import stage
from kernelwright.registry.options import PARTIAL_BUILD
from kernelwright.stages.build.each.port_scan import found_by_source, with_found

_MAX_LOCATIONS = 12


@stage(
    "build.each",
    options=PARTIAL_BUILD,
    part_of=("doctor", "matrix"),
    order=70,
    needs="build.sources",
)
def each(context: Context) -> Iterator[Check]:
    """Compile each source alone."""

    def work(job: Job) -> Iterator[Check]:
        with job.planned() as plan:
            found = found_by_source(context, plan)

            def check_of(outcome: Outcome) -> Check:
                check = step_check(job.id_of(outcome.step.label), plan, outcome)
                return with_found(check, found.get(outcome.step.source, []))

            yield from run_steps(plan, job.steps(plan), check_of)

    checks = []
    for check in map(context.at_origins, for_each_job(context, work)):
        checks.append(check)
        yield check
    yield from _porting_list(in_source_order(checks))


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
    for (code, cause), locations in sorted(causes.items(), key=lambda item: -len(item[1])):
        more = (
            f" and {len(locations) - _MAX_LOCATIONS} more"
            if len(locations) > _MAX_LOCATIONS
            else ""
        )
        details += [f"[{code}] {cause}", f"    {', '.join(locations[:_MAX_LOCATIONS])}{more}"]
    yield Check(
        "build.each:porting-list",
        worst_status(check for check in checks if check.findings),
        f"{len(findings)} places to change, by cause",
        details=tuple(details),
        data={"causes": [{"code": c, "cause": why, "places": p} for (c, why), p in causes.items()]},
    )
