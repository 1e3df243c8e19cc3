"""Compiles and links one extension for one target, and reports the result as checks."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from kernelwright.builder import manifest
from kernelwright.builder.execute import Outcome, outcomes_as_they_end
from kernelwright.builder.plan import Plan, Step
from kernelwright.builder.target import Target
from kernelwright.checks import Artifact, Check
from kernelwright.project.model import Extension


@dataclass(frozen=True)
class Job:
    """One extension for one target, within one stage."""

    stage: str
    extension: Extension
    target: Target
    # Tells this job's checks from those of the stage's other jobs.
    name: str
    is_first: bool = True

    def id(self, *parts: str) -> str:
        return ":".join([self.stage, self.name, *parts])

    def id_of(self, subject: str) -> str:
        """The check id for a file or set. Every job but the first adds its name, to be unique."""
        return f"{self.stage}:{subject}" + ("" if self.is_first else f":{self.name}")


def step_check(check_id: str, plan: Plan, outcome: Outcome) -> Check:
    """The check for one compile or link, with findings if it failed."""
    step, result = outcome.step, outcome.result
    log = plan.folder / step.log
    verb = "compile" if step.source else "link"
    where = plan.target.title if step.source is None or step.source.on_device else "the host"
    if result is None or result.ok:
        summary = f"{verb}s for {where}" + ("" if result else " (up to date)")
        return Check(
            check_id,
            "pass",
            summary,
            seconds=outcome.seconds,
            log=log,
            details=(outcome.explanation,) if outcome.explanation else (),
        )
    # Imported on failure only: compiling its patterns would slow every build that has no work.
    from kernelwright.builder.failures import explain_failure

    summary = f"does not {verb} for {where}"
    summary += f" within {result.limit:g} s" if result.timed_out else ""
    findings = tuple(explain_failure(plan, step, result))
    return Check(check_id, result.status, summary, findings, outcome.seconds, log)


def _ranks(plan: Plan, steps: Sequence[Step]) -> dict[Step, tuple[str, int]]:
    return {step: (str(plan.folder), place) for place, step in enumerate(steps)}


def compile_each(plan: Plan, check_of: Callable[[Outcome], Check]) -> Iterator[Check]:
    """Compile every source. Yield a check that has findings as soon as its file ends.

    The others follow in the order of the sources.
    """
    quiet: dict[Step, Check] = {}
    reported: set[Step] = set()
    ranks = _ranks(plan, plan.compiles)
    with closing(outcomes_as_they_end(plan, plan.compiles)) as outcomes:
        for outcome in outcomes:
            if outcome.step in reported and not outcome.failed:
                continue
            check = replace(check_of(outcome), rank=ranks[outcome.step])
            if check.findings:
                reported.add(outcome.step)
                yield check
            else:
                quiet[outcome.step] = check
    yield from (quiet[step] for step in plan.compiles if step not in reported)


def build_library(job: Job, plan: Plan) -> Generator[Check, None, Artifact | None]:
    """Compile and link. Yield each failure as it happens, or else one pass. Return the library."""
    goals = [*plan.compiles, plan.link_step()]
    last: dict[Step, Outcome] = {}
    ranks = _ranks(plan, goals)
    with closing(outcomes_as_they_end(plan, goals)) as ending:
        for outcome in ending:
            last[outcome.step] = outcome
            if outcome.failed:
                check_id = job.id_of(outcome.step.label) if outcome.step.source else job.id("link")
                yield replace(step_check(check_id, plan, outcome), rank=ranks[outcome.step])
    outcomes = [last[step] for step in goals]
    if any(outcome.failed for outcome in outcomes):
        return None
    artifact, target = manifest.publish(plan), job.target
    compiled = sum(1 for outcome in outcomes if outcome.result and outcome.step.source)
    work = f"{compiled} of {len(plan.compiles)} files compiled"
    if not compiled:
        work = "linked again" if outcomes[-1].result else "up to date"
    kind = "cross-built" if target.cross else "built"
    torch = f" and torch {target.torch.version}" if target.torch else ""
    yield Check(
        job.id(),
        "pass",
        f"{artifact.path.name} {kind} for {target.title} with {target.toolchain.title}{torch}; {work}",
        details=tuple(
            f"{o.seconds:5.1f} s  {o.step.label}{o.explanation and ': '}{o.explanation}"
            for o in sorted(outcomes, key=lambda outcome: -outcome.seconds)
            if o.result and plan.options.verbose
        ),
        artifacts=(artifact,),
        data={
            "compiled": [o.step.label for o in outcomes if o.result and o.step.source],
            "toolchain": target.toolchain.version,
            "torch": target.torch.version if target.torch else None,
        },
    )
    return artifact
