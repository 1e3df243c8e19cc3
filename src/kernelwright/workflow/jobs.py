"""Splits a project's build into jobs: one for each extension and backend."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from kernelwright.backends import Backend
from kernelwright.builder.plan import prepare_build
from kernelwright.checks import Artifact, Check, Code, Finding, problem
from kernelwright.config import suggestion
from kernelwright.diagnose import environment, skew
from kernelwright.errors import Failure, NoProject, StageEnded, UsageError
from kernelwright.machine.torch import Torch
from kernelwright.project import only
from kernelwright.project.model import Extension, Project
from kernelwright.toolchain.host import compiler_words
from kernelwright.workflow import auto, editor, offers
from kernelwright.workflow.compile import Job, build_library
from kernelwright.workflow.outcomes import catch_failures, mismatch_check
from kernelwright.workflow.targets import target_of_extension, target_warnings

if TYPE_CHECKING:
    from kernelwright.workflow.run import Run

Work = Callable[[Job], Iterator[Check]]


def for_each_job(run: Run, work: Work, backends: Sequence[Backend] = ()) -> Iterator[Check]:
    """Do `work` for each extension and backend. A job that fails does not stop the others."""
    torch, numbers = run.torch(), count()
    offers.require_replaceable(run)
    try:
        backends = backends or auto.build_backends(run)
    except (Failure, NoProject, OSError, KeyboardInterrupt):
        offers.withdraw(run, lambda *_: True)
        raise
    _require_matches(run, backends)
    # With a CPU build to check too, a missing ROCm is only a skip, unless an option asked for it.
    toolchain_is_optional = len(backends) > 1 and not torch.hip
    if toolchain_is_optional and (run.settings.rocm_was_typed or run.settings.archs is not None):
        run.toolchain(backends[0])
    for backend in backends:
        checks = _run_jobs(run, backend, work, numbers)
        for check in catch_failures(f"{run.stage}:{backend}", checks):
            if toolchain_is_optional and any(f.code == Code.NO_TOOLCHAIN for f in check.findings):
                check = Check(check.id, "skip", f"not built: {check.summary}", check.findings)
            yield check


def built_library(run: Run, backend: Backend, name: str | None) -> Artifact:
    """Build the extension of this name, or the first. If that fails, raise StageEnded."""

    def build(job: Job) -> Iterator[Check]:
        with prepare_build(job.extension, job.target, run.build_options) as plan:
            yield from build_library(job, plan)

    def build_chosen() -> Iterator[Check]:
        run.torch()
        offers.require_replaceable(run)
        names = [extension.name for extension in run.read_project(backend).extensions]
        if name and name not in names:
            raise ValueError(f"There is no extension {name!r}. {suggestion(name, names)}")
        yield from _run_jobs(run, backend, build, count(), wanted=name or names[0])

    checks = list(catch_failures(f"{run.stage}:{backend}", build_chosen()))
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


def _require_matches(run: Run, backends: Sequence[Backend]) -> None:
    # A project that cannot be read is reported with its jobs.
    with suppress(Failure):
        if patterns := run.settings.only:
            only.require_matches(patterns, [run.read_project(backend) for backend in backends])


def _run_jobs(
    run: Run, backend: Backend, work: Work, numbers: Iterator[int], wanted: str | None = None
) -> Iterator[Check]:
    """A job's failure withdraws its own library. Any other withdraws all those of the backend."""
    is_sound = False
    try:
        has_failed = False
        for item in _jobs(run, backend, numbers, wanted):
            if isinstance(item, Job):
                yield from offers.withdrawing(run, item, run_job(run, item, work))
            else:
                has_failed |= offers.fails(run, item)
                yield item
        is_sound = not has_failed
    except UsageError as error:
        # A mistyped option says nothing about the libraries.
        is_sound = not isinstance(error, NoProject)
        raise
    finally:
        if not is_sound:
            offers.withdraw(run, lambda _, found: found.backend == backend.name)


def _jobs(
    run: Run, backend: Backend, numbers: Iterator[int], wanted: str | None
) -> Iterator[Job | Check]:
    """The jobs, and the checks that concern them all."""
    project, has_warned = run.read_project(backend), False
    is_alone = len(project.extensions) == 1
    yield from project_checks(f"{run.stage}:{backend}", project)
    if ignored := environment.ignored_flag_findings(os.environ):
        yield problem(f"{run.stage}:{backend}:variables", ignored, "warn")
    has_listed = False
    for extension in project.extensions:
        # A stage that asks for a library by its name needs it whatever --only says.
        patterns = () if wanted else run.settings.only
        chosen = only.chosen_sources(extension, patterns)
        if wanted not in (None, extension.name) or (run.settings.only and not chosen):
            continue
        if not extension.sources:
            yield problem(
                f"{run.stage}:{backend}:{extension.name}", [no_sources(extension, backend)]
            )
            continue
        extension, target, notes = target_of_extension(run, extension, backend, is_alone=is_alone)
        if notes:
            yield Check(f"{run.stage}:{backend}:kernels", "pass", "; ".join(notes))
        chosen = only.chosen_sources(extension, patterns)
        if target.backend.is_gpu and not has_warned:
            has_warned = True
            yield from target_warnings(run, target)
        name = backend.name if is_alone else f"{backend}:{extension.name}"
        some = frozenset(chosen) if len(chosen) < len(extension.sources) else None
        job = Job(run.stage, extension, target, name, next(numbers) == 0, some)
        if not has_listed:
            has_listed = True
            editor.list_commands(run, project, backend, is_first=job.is_first)
        yield job


def run_job(run: Run, job: Job, work: Work) -> Iterator[Check]:
    settings = run.settings
    versions = skew_check(
        job, run.torch(), settings.pytorch_dir, allowed=settings.allow_version_mismatch
    )
    if versions.findings:
        yield versions
    if not versions.failed:
        yield from catch_failures(job.id(), work(job))
