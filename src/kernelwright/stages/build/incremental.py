"""build.incremental: finds which sources, taken together, fail to link."""

from __future__ import annotations

import bisect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from kernelwright.base.checks import Check
from kernelwright.base.errors import UsageError
from kernelwright.binary import elf
from kernelwright.builder.execute import execute
from kernelwright.builder.plan import Plan, Step
from kernelwright.building.compile import Job, step_check
from kernelwright.building.jobs import for_each_job
from kernelwright.context.model import Context
from kernelwright.devices.torch_loader import load_sets, uses_torch_loader
from kernelwright.devices.verify import symbols_check
from kernelwright.project.model import absolute
from kernelwright.registry.declare import stage
from kernelwright.registry.options import LOADER, PARTIAL_BUILD

T = TypeVar("T")


@stage(
    "build.incremental",
    options=(LOADER, *PARTIAL_BUILD),
    part_of="doctor",
    order=80,
    needs="build.each",
)
def incremental(context: Context, loader: str | None = None) -> Iterator[Check]:
    """Link growing sets of sources."""
    through_torch = uses_torch_loader(loader)

    def work(job: Job) -> Iterator[Check]:
        with job.planned() as plan:
            chosen = job.steps(plan)
            named = _sets(plan, chosen, context.settings.config.sets)
            sets = {job.id_of(name): steps for name, steps in named.items()}
            if through_torch:
                yield from load_sets(job, plan, sets)
                return
            failed = [outcome for outcome in execute(plan, chosen) if outcome.failed]
            for outcome in failed:
                yield step_check(job.id_of(outcome.step.label), plan, outcome)
            for check_id, steps in sets.items():
                if broken := [outcome.step.label for outcome in failed if outcome.step in steps]:
                    summary = f"not linked: {broken[0]} does not compile"
                    yield Check(f"{check_id}:link", "skip", summary)
                else:
                    yield _link_check(check_id, plan, steps)

    yield from for_each_job(context, work)


def smallest_failing(items: Sequence[T], fails: Callable[[list[T]], bool]) -> list[T]:
    """A minimal failing subset. Adding items to a failing set must keep it failing."""
    needed: list[T] = []
    rest = list(items)
    while rest and not (needed and fails(needed)):
        # Find the shortest prefix of `rest` that still fails. Its last item must be needed.
        last = bisect.bisect(
            range(len(rest) - 1), False, key=lambda n: fails(needed + rest[: n + 1])
        )
        needed.append(rest[last])
        del rest[last:]
    return [item for item in items if item in needed]


def _sets(
    plan: Plan, chosen: list[Step], configured: Sequence[Sequence[str]] | None
) -> dict[str, list[Step]]:
    by_path = {step.source.path: step for step in chosen if step.source}
    kernels = [step for step in chosen if step.source and step.source.on_device]
    ordered = kernels or chosen
    groups = [ordered[:1], ordered[:2], ordered[-1:]]
    if configured is not None:
        paths = [[absolute(plan.extension.root, name) for name in names] for names in configured]
        if missing := [path for group in paths for path in group if not path.is_file()]:
            raise UsageError(f"tool.kernelwright.sets names {missing[0]}, which does not exist.")
        # Leave out the sources that this backend does not compile, such as kernels on the CPU.
        groups = [[by_path[p] for p in dict.fromkeys(group) if p in by_path] for group in paths]
    partial = (group for group in groups if 0 < len(group) < len(chosen))
    named = {"+".join(step.label for step in group): group for group in partial}
    return {**named, "all" if len(chosen) == len(plan.compiles) else "chosen": chosen}


def _link_check(check_id: str, plan: Plan, steps: list[Step]) -> Check:
    def fails(members: list[Step]) -> bool:
        return execute(plan, [plan.link_step(members)])[0].failed

    outcome = execute(plan, [plan.link_step(steps)])[0]
    check = step_check(check_id, plan, outcome)
    if check.status == "fail" and len(steps) > 1:
        labels = [step.label for step in smallest_failing(steps, fails)]
        if len(labels) > 1:
            summary = f"{' and '.join(labels)} compile alone, but do not link together"
            return replace(check, summary=summary, data={"smallest_failing_set": labels})
    if check.status == "pass" and len(steps) == len(plan.compiles):
        library = elf.read_library(plan.folder / outcome.step.output)
        resolved = symbols_check(check_id, plan.target, library, plan.options.limits.probe)
        return replace(resolved, summary=f"{check.summary}; {resolved.summary}")
    return check
