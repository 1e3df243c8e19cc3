"""build.incremental: which sources, taken together, make a build go wrong."""

from __future__ import annotations

import bisect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from kernelwright.binary import elf
from kernelwright.builder.execute import execute
from kernelwright.builder.plan import Plan, Step, planned
from kernelwright.checks import Check
from kernelwright.errors import UsageError
from kernelwright.progress import Progress
from kernelwright.project.model import absolute
from kernelwright.settings import Settings
from kernelwright.stages.compiling import step_check, uses_torch_loader
from kernelwright.stages.targets import Job, for_each_job
from kernelwright.stages.verify import symbols_check

T = TypeVar("T")


def incremental(
    settings: Settings, progress: Progress, loader: str | None = None
) -> Iterator[Check]:
    """Link growing sets of sources, and narrow a set that fails although its files compile."""
    through_torch = uses_torch_loader(loader)

    def work(job: Job) -> Iterator[Check]:
        with planned(job.extension, job.target, settings, progress) as plan:
            sets = {job.id_of(name): steps for name, steps in _sets(plan, settings).items()}
            if through_torch:
                from kernelwright.stages.loader import load_sets

                yield from load_sets(job, plan, sets, settings, progress)
                return
            failed = [o for o in execute(plan, plan.compiles, settings, progress) if o.failed]
            for outcome in failed:
                yield step_check(job.id_of(outcome.step.label), plan, outcome)
            for check_id, steps in sets.items():
                if broken := [outcome.step.label for outcome in failed if outcome.step in steps]:
                    yield Check(
                        f"{check_id}:link", "skip", f"not linked: {broken[0]} does not compile"
                    )
                else:
                    yield _link_check(check_id, plan, steps, settings, progress)

    return for_each_job("build.incremental", settings, work)


def smallest_failing(items: Sequence[T], fails: Callable[[list[T]], bool]) -> list[T]:
    """A set that fails, from which nothing can be left out. Adding items must never mend a set."""
    needed: list[T] = []
    rest = list(items)
    while rest and not (needed and fails(needed)):
        # The shortest start of the rest that still fails ends with an item that is needed.
        last = bisect.bisect(
            range(len(rest) - 1), False, key=lambda n: fails(needed + rest[: n + 1])
        )
        needed.append(rest[last])
        del rest[last:]
    return [item for item in items if item in needed]


def _sets(plan: Plan, settings: Settings) -> dict[str, list[Step]]:
    by_path = {step.source.path: step for step in plan.compiles if step.source}
    kernels = [step for step in plan.compiles if step.source and step.source.on_device]
    ordered = kernels or list(plan.compiles)
    groups = [ordered[:1], ordered[:2], ordered[-1:]]
    if "sets" in settings.config:
        paths = [
            [absolute(settings.root, name) for name in names] for names in settings.config["sets"]
        ]
        for missing in (path for group in paths for path in group if not path.is_file()):
            raise UsageError(f"tool.kernelwright.sets names {missing}, which does not exist.")
        # A backend that lacks some of a set's sources, as the CPU lacks kernels, takes the others.
        groups = [[by_path[p] for p in dict.fromkeys(group) if p in by_path] for group in paths]
    partial = (group for group in groups if 0 < len(group) < len(plan.compiles))
    named = {"+".join(step.label for step in group): group for group in partial}
    return {**named, "all": list(plan.compiles)}


def _link_check(
    check_id: str, plan: Plan, steps: list[Step], settings: Settings, progress: Progress
) -> Check:
    def fails(members: list[Step]) -> bool:
        return execute(plan, [plan.link_step(members)], settings, progress)[0].failed

    outcome = execute(plan, [plan.link_step(steps)], settings, progress)[0]
    check = step_check(check_id, plan, outcome)
    if check.status == "fail" and len(steps) > 1:
        labels = [step.label for step in smallest_failing(steps, fails)]
        if len(labels) > 1:
            summary = f"{' and '.join(labels)} compile alone, but do not link together"
            return replace(check, summary=summary, data={"smallest_failing_set": labels})
    if check.status == "pass" and len(steps) == len(plan.compiles):
        library = elf.read_library(plan.folder / outcome.step.output)
        symbols = symbols_check(check_id, plan.target, library, settings)
        return replace(symbols, summary=f"{check.summary}; {symbols.summary}")
    return check
