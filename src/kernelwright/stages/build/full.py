"""build.full: builds the whole library, then verifies it."""

from __future__ import annotations

from collections.abc import Iterator

from kernelwright.base.checks import Check, with_targets_not_run
from kernelwright.builder.plan import Plan
from kernelwright.building.compile import Job, build_library, build_part
from kernelwright.building.jobs import for_each_job
from kernelwright.context.model import Context
from kernelwright.devices.torch_loader import load_sets, uses_torch_loader
from kernelwright.devices.verify import verify
from kernelwright.knowledge.backends import Backend
from kernelwright.project.model import PythonOnly
from kernelwright.registry.declare import stage
from kernelwright.registry.options import LOADER, PARTIAL_BUILD, Option

_OPTIONS = (Option("no_verify", bool, "Stop after the link."), LOADER, *PARTIAL_BUILD)


@stage(
    "build.full",
    options=_OPTIONS,
    part_of=("doctor", "matrix"),
    order=90,
    needs="build.incremental",
)
def full(context: Context, no_verify: bool = False, loader: str | None = None) -> Iterator[Check]:
    """Build the whole library, then verify it."""
    through_torch = uses_torch_loader(loader)

    def work(job: Job) -> Iterator[Check]:
        with job.planned() as plan:
            if job.some_sources is not None:
                yield from _part(job, plan, through_torch=through_torch)
                return
            if through_torch:
                artifact = yield from load_sets(job, plan, {job.id(): plan.compiles})
            else:
                artifact = yield from build_library(job, plan)
            if artifact and no_verify:
                skip = Check(job.id("run"), "skip", "compiled, not verified: --no-verify")
                yield with_targets_not_run(skip, artifact.archs)
            elif artifact:
                yield from verify(job, artifact)

    yield from for_each_job(context, work, without_extension=None if no_verify else _run)


def _run(context: Context, backend: Backend, project: PythonOnly) -> Iterator[Check]:
    # Imported here, since every task imports this module.
    from kernelwright.harness.python_only import run_python_only

    return run_python_only(context, backend, project)


def _part(job: Job, plan: Plan, *, through_torch: bool) -> Iterator[Check]:
    if through_torch:
        yield from load_sets(job, plan, {job.id(): job.steps(plan)})
    else:
        yield from build_part(job, plan)
    yield Check(
        job.id("run"), "skip", "not verified: --only left sources out", skip_reason="not-applicable"
    )
