"""Splits a project's build into jobs: one for each extension and backend."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from kernelwright.base.checks import Artifact, Check, Code, Finding, problem
from kernelwright.base.choices import suggestion
from kernelwright.base.errors import Failure, StageEnded
from kernelwright.builder.plan import prepare_build
from kernelwright.building import editor, importable
from kernelwright.building.compile import Job, build_library
from kernelwright.building.targets import target_of_extension, target_warnings
from kernelwright.context import auto
from kernelwright.context.model import Context
from kernelwright.context.outcomes import catch_failures, mismatch_check
from kernelwright.context.projects import read_project
from kernelwright.diagnose import environment, skew
from kernelwright.knowledge.backends import Backend
from kernelwright.machine.torch import Torch
from kernelwright.project import only
from kernelwright.project.model import Extension, Project
from kernelwright.toolchain.host import compiler_words

Work = Callable[[Job], Iterator[Check]]


def for_each_job(context: Context, work: Work, backends: Sequence[Backend] = ()) -> Iterator[Check]:
    """Do `work` for each extension and backend. A job that fails does not stop the others."""
    torch, numbers = context.torch(), count()
    importable.require_replaceable(context)
    with importable.withdrawn_on_failure(context, lambda *_: True):
        backends = backends or auto.build_backends(context)
    _require_matches(context, backends)
    # With a CPU build to check too, a missing ROCm is only a skip, unless an option asked for it.
    toolchain_is_optional = len(backends) > 1 and not torch.hip
    if toolchain_is_optional and (
        context.settings.rocm_was_typed or context.settings.archs is not None
    ):
        context.toolchain(backends[0])
    for backend in backends:
        checks = _run_jobs(context, backend, work, numbers)
        for check in catch_failures(f"{context.stage}:{backend}", checks):
            if toolchain_is_optional and any(f.code == Code.NO_TOOLCHAIN for f in check.findings):
                check = Check(check.id, "skip", f"not built: {check.summary}", check.findings)
            yield check


def built_library(context: Context, backend: Backend, name: str | None) -> Artifact:
    """Build the extension of this name, or the first. If that fails, raise StageEnded."""

    def build(job: Job) -> Iterator[Check]:
        with prepare_build(job.extension, job.target, context.build_options) as plan:
            yield from build_library(job, plan)

    def build_chosen() -> Iterator[Check]:
        context.torch()
        importable.require_replaceable(context)
        names = [extension.name for extension in read_project(context, backend).extensions]
        if name and name not in names:
            raise ValueError(f"There is no extension {name!r}. {suggestion(name, names)}")
        yield from _run_jobs(context, backend, build, count(), wanted=name or names[0])

    checks = list(catch_failures(f"{context.stage}:{backend}", build_chosen()))
    if failed := [check for check in checks if check.failed]:
        raise StageEnded(*failed)
    return checks[-1].artifacts[0]


def project_checks(prefix: str, project: Project) -> Iterator[Check]:
    """A check for what is wrong with the project's description, if anything is."""
    if findings := (*project.faults, *project.warnings):
        yield problem(f"{prefix}:project", findings, "fail" if project.faults else "warn")


def no_sources(extension: Extension, backend: Backend) -> Finding:
    cause = f"{extension.name} has no sources for the {backend} backend."
    return Finding(Code.MISSING_SOURCE, cause, "Choose another backend with --backend.")


def compile_flags(extensions: Sequence[Extension]) -> list[str]:
    """Every flag that the project or $CXX adds to a compile."""
    own = (flag for extension in extensions for s in extension.sources for flag in s.flags)
    return [*own, *compiler_words()]


def skew_check(job: Job, torch: Torch, pytorch_dir: Path | None, *, allowed: bool) -> Check:
    """The comparisons of env.skew that matter to a build."""
    mismatches = [
        *skew.against_toolchain(torch, job.target.toolchain),
        *skew.against_sources(torch, pytorch_dir),
        *skew.against_flags(torch, compile_flags([job.extension])),
        *skew.among_runtimes(torch),
    ]
    return mismatch_check(job.id("skew"), mismatches, "the versions agree", allowed=allowed)


def _require_matches(context: Context, backends: Sequence[Backend]) -> None:
    # A project that cannot be read is reported with its jobs.
    with suppress(Failure):
        if patterns := context.settings.only:
            only.require_matches(patterns, [read_project(context, backend) for backend in backends])


def _run_jobs(
    context: Context,
    backend: Backend,
    work: Work,
    numbers: Iterator[int],
    wanted: str | None = None,
) -> Iterator[Check]:
    """A job's failure withdraws its own library. Any other failure withdraws all of the backend's."""
    name = backend.name
    with importable.withdrawn_on_failure(context, lambda _, found: found.backend == name) as seen:
        for item in _jobs(context, backend, numbers, wanted):
            if isinstance(item, Job):
                yield from importable.withdrawing(context, item, run_job(context, item, work))
            else:
                seen.append(item)
                yield item


def _jobs(
    context: Context, backend: Backend, numbers: Iterator[int], wanted: str | None
) -> Iterator[Job | Check]:
    """The jobs, and the checks that concern them all."""
    project, has_warned = read_project(context, backend), False
    is_alone = len(project.extensions) == 1
    yield from project_checks(f"{context.stage}:{backend}", project)
    if ignored := environment.ignored_flag_findings(os.environ):
        yield problem(f"{context.stage}:{backend}:variables", ignored, "warn")
    has_listed = False
    for extension in project.extensions:
        # A stage that asks for a library by its name needs it whatever --only says.
        patterns = () if wanted else context.settings.only
        chosen = only.chosen_sources(extension, patterns)
        if wanted not in (None, extension.name) or (context.settings.only and not chosen):
            continue
        if not extension.sources:
            yield problem(
                f"{context.stage}:{backend}:{extension.name}", [no_sources(extension, backend)]
            )
            continue
        extension, target, notes = target_of_extension(
            context, extension, backend, is_alone=is_alone
        )
        if notes:
            yield Check(f"{context.stage}:{backend}:kernels", "pass", "; ".join(notes))
        chosen = only.chosen_sources(extension, patterns)
        if target.backend.is_gpu and not has_warned:
            has_warned = True
            yield from target_warnings(context, target)
        name = backend.name if is_alone else f"{backend}:{extension.name}"
        some = frozenset(chosen) if len(chosen) < len(extension.sources) else None
        job = Job(context.stage, extension, target, name, next(numbers) == 0, some)
        if not has_listed:
            has_listed = True
            editor.list_commands(context, project, backend, is_first=job.is_first)
        yield job


def run_job(context: Context, job: Job, work: Work) -> Iterator[Check]:
    settings = context.settings
    versions = skew_check(
        job, context.torch(), settings.pytorch_dir, allowed=settings.allow_version_mismatch
    )
    if versions.findings:
        yield versions
    if not versions.failed:
        yield from catch_failures(job.id(), work(job))
