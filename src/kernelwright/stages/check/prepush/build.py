"""Builds a pushed commit: first what it is known to affect, then the rest, then the link."""

from __future__ import annotations

from collections.abc import Collection, Generator, Iterator, Sequence
from dataclasses import replace

from kernelwright.base.checks import Check, Code, Finding, problem
from kernelwright.base.errors import Failure
from kernelwright.builder.execute import execute
from kernelwright.builder.plan import Plan, Step, missing_sources, prepare_build
from kernelwright.building.compile import Job, build_library, step_check
from kernelwright.building.jobs import no_sources
from kernelwright.building.targets import target_of_extension
from kernelwright.context import auto
from kernelwright.context.model import Context
from kernelwright.context.outcomes import catch_failures
from kernelwright.context.projects import read_project
from kernelwright.devices.verify import static_checks, verify
from kernelwright.knowledge.backends import Backend
from kernelwright.machine.git import Change
from kernelwright.project.model import Source
from kernelwright.stages.check.prepush import local_files
from kernelwright.stages.check.prepush.changes import affected_sources
from kernelwright.stages.check.prepush.local_files import Checkout

_NOT_INSTALLED = (Code.MISSING_SDK_PART, Code.HOST_TOOLCHAIN, Code.UNSUPPORTED)


def build_pushed(
    context: Context, check_id: str, changes: Sequence[Change] | None, checkout: Checkout
) -> Iterator[Check]:
    """`run` is for the commit's copy. `changes` is None if anything may have changed.

    Even a push that changes no source is built, since nothing shows that its base was sound.
    """
    links = local_files.outward_links(checkout)

    def explained(finding: Finding) -> Finding:
        return local_files.blame_link(_if_deleted(finding, changes or ()), links, context.root)

    with local_files.broken(links):
        for backend in auto.push_backends(context):
            checks = _build_for(backend, context, check_id, changes, checkout)
            for check in catch_failures(f"{check_id}:{backend}", checks):
                yield replace(check, findings=tuple(map(explained, check.findings)))


def _if_deleted(finding: Finding, changes: Sequence[Change]) -> Finding:
    """A header that the push itself removed is not a part that this machine lacks."""
    top = finding.header.partition("/")[0]
    for name in (change.name for change in changes if finding.header and not change.is_edit):
        # A submodule is named by its folder alone.
        if (
            f"/{name}".endswith((f"/{finding.header}", f"/{top}"))
            and finding.code in _NOT_INSTALLED
        ):
            cause = (
                f"The header {finding.header} was not found, and this push moves or deletes {name}."
            )
            fix = "Restore it, or remove the include."
            return replace(finding, code=Code.MISSING_HEADER, cause=cause, fix=fix)
    return finding


def _build_for(
    backend: Backend,
    context: Context,
    check_id: str,
    changes: Sequence[Change] | None,
    checkout: Checkout,
) -> Iterator[Check]:
    project = read_project(context, backend)
    is_alone = len(project.extensions) == 1
    opened = project.script.opened if project.script else ()
    if project.faults:
        yield problem(f"{check_id}:{backend}:project", project.faults)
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
        affected = affected_sources(project, limited, changes)
        yield from _build(context, Job(check_id, limited, target, name), affected, opened, checkout)


def _build(
    context: Context,
    job: Job,
    sources: frozenset[Source],
    opened: Collection[str],
    checkout: Checkout,
) -> Iterator[Check]:
    """`sources` are those that the push is known to affect, and `opened` what describes the build."""
    with prepare_build(job.extension, job.target, context.build_options) as plan:
        affected = [step for step in plan.compiles if step.source in sources]
        others = [step for step in plan.compiles if step.source not in sources]
        checks = [step_check(job.id(o.step.label), plan, o) for o in execute(plan, affected)]
        yield from checks
        if any(check.failed for check in checks):
            return
        can_link = yield from _compile_others(job, plan, others)
        linked = list(build_library(job, plan)) if can_link else []
        if findings := list(local_files.local_inputs(plan, opened, checkout)):
            yield problem(job.id("inputs"), findings)
            return
        # The library is in a copy of the commit, so it is no artifact of the user's.
        yield from (replace(check, artifacts=()) for check in linked)
        for artifact in (each for check in linked for each in check.artifacts):
            if context.settings.config.prepush_verify:
                yield from verify(context, job, artifact, plan.folder / "logs/verify.log")
            else:
                yield from static_checks(job, artifact, context.limits.probe)


def _compile_others(job: Job, plan: Plan, steps: Sequence[Step]) -> Generator[Check, None, bool]:
    """Compile these within one time limit for them all. Return whether the link can go ahead."""
    options, limit = plan.options, plan.options.limits.compile
    quiet = replace(options, progress=lambda update: options.progress(replace(update, line="")))
    try:
        outcomes = execute(replace(plan, options=quiet), steps, within=limit) if steps else []
        failures = [step_check(job.id(o.step.label), plan, o) for o in outcomes if o.failed]
    except Failure as failure:
        failures = [failure.check(job.id())]
    faults = [check for check in failures if check.status != "timeout"]
    yield from faults
    if failures and not faults:
        summary = (
            f"not linked: the files that this push does not affect were not built within {limit:g} s; "
            "the next push goes on with them"
        )
        yield Check(job.id("link"), "skip", summary)
    return not failures
