"""Compiles and links one extension for one target, and reports the result as checks."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from kernelwright.base.checks import Artifact, Check
from kernelwright.base.files import remove
from kernelwright.builder import manifest
from kernelwright.builder.execute import Outcome, execute, outcomes_as_they_end
from kernelwright.builder.options import BuildOptions
from kernelwright.builder.plan import Plan, Step, folder_for, prepare_build
from kernelwright.builder.target import Target
from kernelwright.context.model import Context
from kernelwright.project.model import Extension, Source


@dataclass(frozen=True)
class Job:
    """One extension for one target, within one stage."""

    context: Context
    extension: Extension
    target: Target
    # Distinguishes this job's check ids from those of the stage's other jobs.
    name: str
    is_first: bool = True
    # The sources that --only has chosen, if it has left some out.
    some_sources: frozenset[Source] | None = None

    @property
    def folder(self) -> Path:
        context = self.context
        return folder_for(self.extension.name, self.target, context.build_dir, context.root)

    def planned(self) -> AbstractContextManager[Plan]:
        """Its plan, while its folder is locked."""
        return prepare_build(self.extension, self.target, self.context.build_options)

    def steps(self, plan: Plan) -> list[Step]:
        """The compiles of the chosen sources."""
        chosen = self.some_sources
        return [step for step in plan.compiles if chosen is None or step.source in chosen]

    def id(self, *parts: str) -> str:
        return ":".join([self.context.stage, self.name, *parts])

    def id_of(self, subject: str) -> str:
        """The check id for a file or set. Every job but the first adds its name, to be unique."""
        return f"{self.context.stage}:{subject}" + ("" if self.is_first else f":{self.name}")


@dataclass(frozen=True)
class StepCheck(Check):
    """It is yielded as soon as its step ends, but reports keep the order of the sources."""

    build: Path | None = None
    position: int = 0


def in_source_order(checks: Iterable[Check]) -> list[Check]:
    builds = groupby(checks, key=lambda check: getattr(check, "build", None))
    return [c for _, b in builds for c in sorted(b, key=lambda each: getattr(each, "position", 0))]


def step_check(check_id: str, plan: Plan, outcome: Outcome) -> Check:
    """The check for one compile or link, with findings if it failed."""
    step, result = outcome.step, outcome.result
    log = plan.folder / step.log
    verb = "compile" if step.source else "link"
    where = plan.target.title if step.source is None or step.source.on_device else "the host"
    where = ", ".join(step.source.archs if step.source else ()) or where
    if result is None or result.ok:
        summary = f"{verb}s for {where}" + ("" if result else " (up to date)")
        details = (outcome.explanation,) if outcome.explanation else ()
        return Check(check_id, "pass", summary, (), outcome.seconds, log, details)
    # Imported on failure only: compiling its patterns would slow every build that has no work.
    from kernelwright.builder.failures.explain import explain_failure

    summary = f"does not {verb} for {where}"
    summary += f" within {result.limit:g} s" if result.timed_out else ""
    findings = tuple(explain_failure(plan, step, result))
    return Check(check_id, result.status, summary, findings, outcome.seconds, log)


def run_steps(
    plan: Plan, steps: Sequence[Step], check_of: Callable[[Outcome], Check | None]
) -> Generator[Check, None, list[Outcome]]:
    """Run the steps, and return their outcomes. A check with findings is yielded as its step ends.

    The other checks follow in the order of the steps.
    """
    last: dict[Step, Outcome] = {}
    held: dict[Step, Check] = {}
    reported: set[Step] = set()
    positions = {step: position for position, step in enumerate(steps)}
    with closing(outcomes_as_they_end(plan, steps)) as outcomes:
        for outcome in outcomes:
            step = outcome.step
            last[step] = outcome
            if (outcome.failed or step not in reported) and (check := check_of(outcome)):
                held[step] = StepCheck(**vars(check), build=plan.folder, position=positions[step])
                if check.findings:
                    reported.add(step)
                    yield held.pop(step)
    yield from (held[step] for step in steps if step in held)
    return [last[step] for step in steps]


def compile_uncached(
    extension: Extension, target: Target, options: BuildOptions, sources: Sequence[Source]
) -> tuple[Plan, list[Outcome]]:
    """Run the compiler on these sources, even if the build folder or ccache has their objects."""
    options = replace(options, cache=replace(options.cache, launcher="none"))
    with prepare_build(extension, target, options) as plan:
        remove(plan.folder / "obj")
        steps = {step.source: step for step in plan.compiles}
        return plan, execute(plan, [steps[source] for source in sources])


def build_library(job: Job, plan: Plan) -> Generator[Check, None, Artifact | None]:
    """Compile and link. Yield each failure as it happens, or else one pass. Return the library."""
    outcomes = yield from _execute(job, plan, [*plan.compiles, plan.link_step()])
    if any(outcome.failed for outcome in outcomes):
        return None
    artifact, target = manifest.publish(plan), job.target
    compiled = _compiled(outcomes)
    work = f"{len(compiled)} of {len(plan.compiles)} files compiled"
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
            "compiled": compiled,
            "toolchain": target.toolchain.version,
            "torch": target.torch.version if target.torch else None,
        },
    )
    return artifact


def build_part(job: Job, plan: Plan) -> Iterator[Check]:
    """Compile the chosen sources, and link them into a scratch library that cannot be imported."""
    steps = job.steps(plan)
    outcomes = yield from _execute(job, plan, [*steps, plan.link_step(steps)])
    if not any(outcome.failed for outcome in outcomes):
        share = f"{len(steps)} of {len(plan.compiles)} sources"
        summary = (
            f"{share} compile and link for {job.target.title}; a partial build cannot be imported"
        )
        yield Check(job.id(), "pass", summary, data={"compiled": _compiled(outcomes)})


def _compiled(outcomes: Sequence[Outcome]) -> list[str]:
    return [each.step.label for each in outcomes if each.result and each.step.source]


def _execute(job: Job, plan: Plan, goals: Sequence[Step]) -> Generator[Check, None, list[Outcome]]:
    """Run the steps, and yield each failure as it happens."""

    def failure(outcome: Outcome) -> Check | None:
        check_id = job.id_of(outcome.step.label) if outcome.step.source else job.id("link")
        return step_check(check_id, plan, outcome) if outcome.failed else None

    return run_steps(plan, goals, failure)
