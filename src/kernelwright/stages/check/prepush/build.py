"""Builds a pushed commit for each of its backends, and checks the library."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace

from kernelwright.base.checks import Check, Finding, problem
from kernelwright.builder.execute import execute
from kernelwright.builder.plan import missing_sources
from kernelwright.building.compile import Job, build_library, step_check
from kernelwright.building.jobs import no_sources
from kernelwright.building.targets import target_of_extension
from kernelwright.context import auto
from kernelwright.context.model import Context
from kernelwright.context.outcomes import catch_failures
from kernelwright.context.projects import read_project
from kernelwright.devices.verify import static_checks, verify
from kernelwright.knowledge.backends import Backend
from kernelwright.stages.check.prepush import local_files
from kernelwright.stages.check.prepush.blame import ChangedFiles, blame_deletion
from kernelwright.stages.check.prepush.local_files import Checkout


def build_pushed(
    context: Context, check_id: str, changed: ChangedFiles, checkout: Checkout
) -> Iterator[Check]:
    """Even a push that changes no source is built, since nothing shows that its base was sound."""
    links, root = local_files.outward_links(checkout), context.root

    def explained(finding: Finding) -> Finding:
        return local_files.blame_link(blame_deletion(finding, root, changed), links, root)

    with local_files.broken(links):
        for backend in auto.push_backends(context):
            checks = _build_for(backend, context, check_id, checkout)
            for check in catch_failures(f"{check_id}:{backend}", checks):
                yield replace(check, findings=tuple(map(explained, check.findings)))


def _build_for(
    backend: Backend, context: Context, check_id: str, checkout: Checkout
) -> Iterator[Check]:
    project = read_project(context, backend)
    is_alone = len(project.extensions) == 1
    opened = project.script.opened if project.script else ()
    if project.errors:
        yield problem(f"{check_id}:{backend}:project", project.errors)
    if project.python_only:
        # Imported here, since every task imports this module.
        from kernelwright.harness.python_only import run_python_only

        yield from run_python_only(replace(context, stage=check_id), backend, project.python_only)
        return
    for extension in project.extensions:
        name = backend.name if is_alone else f"{backend}:{extension.name}"
        missing = (
            missing_sources(extension) if extension.sources else [no_sources(extension, backend)]
        )
        if missing:
            yield problem(f"{check_id}:{name}", missing)
            continue
        context.torch()  # Without this, a missing torch would look like a missing header.
        limited, target, _ = target_of_extension(context, extension, backend, is_alone=is_alone)
        job = Job(replace(context, stage=check_id), limited, target, name)
        yield from _build(job, opened, checkout)
    config = context.settings.config
    is_run = config.prepush_verify and config.verify
    if backend.is_gpu and not is_run and context.python_kernels.are_written_out:
        summary = (
            "not checked: the kernels in its Python are compiled only when they are launched; "
            "set `verify` and `prepush-verify` to run them"
        )
        yield Check(f"{check_id}:{backend}:python", "skip", summary, skip_reason="not-applicable")


def _build(job: Job, opened: Collection[str], checkout: Checkout) -> Iterator[Check]:
    """`opened` are the files that the build script or CMake read."""
    with job.planned() as plan:
        compiled = [outcome for outcome in execute(plan, plan.compiles) if outcome.result]
        yield from (step_check(job.id(each.step.label), plan, each) for each in compiled)
        if any(outcome.failed for outcome in compiled):
            return
        linked = list(build_library(job, plan))
        if findings := list(local_files.local_inputs(plan, opened, checkout)):
            yield problem(job.id("inputs"), findings)
            return
        # The library is in a copy of the commit, so it is no artifact of the user's.
        yield from (replace(check, artifacts=()) for check in linked)
        for artifact in (each for check in linked for each in check.artifacts):
            if job.context.settings.config.prepush_verify:
                yield from verify(job, artifact)
            else:
                yield from static_checks(job, artifact)
