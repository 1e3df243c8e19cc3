"""Splits a project's build into jobs: one for each extension and backend."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import count

from kernelwright.base.checks import Artifact, Check, Code, Finding, problem
from kernelwright.base.choices import suggestion
from kernelwright.base.errors import Failure, StageEnded
from kernelwright.base.program import PROGRAM
from kernelwright.building import editor
from kernelwright.building.compile import Job, build_library
from kernelwright.building.importable import (
    is_replaced_by,
    require_replaceable,
    withdrawn_on_failure,
)
from kernelwright.building.targets import target_of_extension, target_warnings
from kernelwright.context import auto
from kernelwright.context.model import Context
from kernelwright.context.outcomes import catch_failures, mismatch_check
from kernelwright.context.projects import read_project
from kernelwright.diagnose import environment, skew
from kernelwright.knowledge.backends import Backend
from kernelwright.project import only
from kernelwright.project.model import Extension, Project, PythonOnly
from kernelwright.toolchain.host import compiler_words

Work = Callable[[Job], Iterator[Check]]
PythonWork = Callable[[Context, Backend, PythonOnly], Iterator[Check]]


def for_each_job(
    context: Context,
    work: Work,
    backends: Sequence[Backend] = (),
    *,
    without_extension: PythonWork | None = None,
) -> Iterator[Check]:
    """Do `work` for each extension and backend. A job that fails does not stop the others.

    A project that has none gets `without_extension`, or else a skip.
    """
    torch, numbers = context.torch(), count()
    require_replaceable(context)
    with withdrawn_on_failure(context, lambda *_: True):
        backends = backends or auto.build_backends(context)
    _require_matches(context, backends)
    # With a CPU build to check too, a missing ROCm is only a skip, unless an option asked for it.
    toolchain_is_optional = len(backends) > 1 and not torch.hip
    if toolchain_is_optional and (
        context.settings.rocm_was_typed or context.settings.archs is not None
    ):
        context.toolchain(backends[0])
    for backend in backends:
        checks = _run_jobs(context, backend, work, numbers, without_extension or _nothing_to_build)
        for check in catch_failures(f"{context.stage}:{backend}", checks):
            if toolchain_is_optional and any(f.code == Code.NO_TOOLCHAIN for f in check.findings):
                check = Check(check.id, "skip", f"not built: {check.summary}", check.findings)
            yield check


def built_library(context: Context, backend: Backend, name: str | None) -> Artifact:
    """Build the extension of this name, or the first. If that fails, raise StageEnded."""

    def build(job: Job) -> Iterator[Check]:
        with job.planned() as plan:
            yield from build_library(job, plan)

    def build_chosen() -> Iterator[Check]:
        context.torch()
        require_replaceable(context)
        names = [extension.name for extension in read_project(context, backend).extensions]
        if not names:
            raise StageEnded(no_extension(f"{context.stage}:{backend}", "no library to build"))
        if name and name not in names:
            raise ValueError(f"There is no extension {name!r}. {suggestion(name, names)}")
        yield from _run_jobs(context, backend, build, count(), _nothing_to_build, name or names[0])

    checks = list(catch_failures(f"{context.stage}:{backend}", build_chosen()))
    if failed := [check for check in checks if check.failed]:
        raise StageEnded(*failed)
    return checks[-1].artifacts[0]


def project_checks(prefix: str, project: Project) -> Iterator[Check]:
    """A check for what is wrong with the project's description, if anything is."""
    if findings := (*project.errors, *project.warnings):
        yield problem(f"{prefix}:project", findings, "fail" if project.errors else "warn")


def no_extension(check_id: str, outcome: str) -> Check:
    """The skip of a step that a project with only Python's kernels has no use for."""
    summary = (
        f"{outcome}: the project has no extension. Its kernels are compiled when they are "
        f"launched, as by `{PROGRAM} test.run`"
    )
    return Check(check_id, "skip", summary, skip_reason="not-applicable")


def no_sources(extension: Extension, backend: Backend) -> Finding:
    cause = f"{extension.name} has no sources for the {backend} backend."
    return Finding(Code.MISSING_SOURCE, cause, "Choose another backend with --backend.")


def compile_flags(extensions: Sequence[Extension]) -> list[str]:
    """Every flag that the project or $CXX adds to a compile."""
    own = (flag for extension in extensions for s in extension.sources for flag in s.flags)
    return [*own, *compiler_words()]


def skew_check(job: Job) -> Check:
    """The comparisons of env.skew that matter to a build."""
    torch, settings = job.context.torch(), job.context.settings
    mismatches = [
        *skew.against_toolchain(torch, job.target.toolchain),
        *skew.against_sources(torch, settings.pytorch_dir),
        *skew.against_flags(torch, compile_flags([job.extension])),
        *skew.among_runtimes(torch),
    ]
    allowed = settings.allow_version_mismatch
    return mismatch_check(job.id("skew"), mismatches, "the versions agree", allowed=allowed)


def _nothing_to_build(context: Context, backend: Backend, _: PythonOnly) -> Iterator[Check]:
    yield no_extension(f"{context.stage}:{backend}", "nothing to build")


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
    without_extension: PythonWork,
    wanted: str = "",
) -> Iterator[Check]:
    """A job's failure withdraws its own library. Any other failure withdraws all of the backend's."""
    prefix, has_warned, has_listed = f"{context.stage}:{backend}", False, False
    # A stage that asks for a library by its name needs it whatever --only says.
    patterns = () if wanted else context.settings.only
    with withdrawn_on_failure(context, lambda _, found: found.backend == backend.name) as watch:
        project = read_project(context, backend)
        is_alone = len(project.extensions) == 1
        yield from watch(project_checks(prefix, project))
        if project.python_only:
            yield from without_extension(context, backend, project.python_only)
            return
        if ignored := environment.ignored_flag_findings(os.environ):
            yield from watch([problem(f"{prefix}:variables", ignored, "warn")])
        for whole in project.extensions:
            is_chosen = not patterns or only.chosen_sources(whole, patterns)
            if wanted not in ("", whole.name) or not is_chosen:
                continue
            if not whole.sources:
                yield from watch([problem(f"{prefix}:{whole.name}", [no_sources(whole, backend)])])
                continue
            extension, target, notes = target_of_extension(
                context, whole, backend, is_alone=is_alone
            )
            if notes:
                yield Check(f"{prefix}:kernels", "pass", "; ".join(notes))
            if target.backend.is_gpu and not has_warned:
                has_warned = True
                yield from watch(target_warnings(context, target))
            name = backend.name if is_alone else f"{backend}:{extension.name}"
            chosen = only.chosen_sources(extension, patterns)
            some = frozenset(chosen) if len(chosen) < len(extension.sources) else None
            job = Job(context, extension, target, name, next(numbers) == 0, some)
            if not has_listed:
                has_listed = True
                editor.list_commands(context, project, backend, is_first=job.is_first)
            yield from run_job(job, work)


def run_job(job: Job, work: Work) -> Iterator[Check]:
    """Yield the job's checks. If one fails, or they are interrupted, withdraw its library."""
    with withdrawn_on_failure(job.context, partial(is_replaced_by, job), has_started=True) as watch:
        versions = skew_check(job)
        if versions.findings:
            yield from watch([versions])
        if not versions.failed:
            yield from watch(catch_failures(job.id(), work(job)))
