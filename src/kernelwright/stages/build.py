"""build.sources, build.full and build.clean."""

from __future__ import annotations

from collections.abc import Iterator

from kernelwright.builder import caches, folders
from kernelwright.builder.plan import missing_sources, planned
from kernelwright.checks import Check, Code, Finding
from kernelwright.files import cache_dir, megabytes, read_text
from kernelwright.machine.torch import torch_if_usable
from kernelwright.progress import Progress
from kernelwright.project.model import Extension
from kernelwright.project.read import read_project
from kernelwright.settings import Settings
from kernelwright.stages.compiling import build_library, uses_torch_loader
from kernelwright.stages.outcomes import verdict
from kernelwright.stages.targets import Job, device_backend, for_each_job, project_checks
from kernelwright.stages.verify import verify


def sources(settings: Settings, progress: Progress) -> Iterator[Check]:
    """Show what was understood of the project, and check that its sources are there."""
    torch = torch_if_usable(settings) if settings.backend == "auto" else None
    backend = device_backend(settings, torch)
    project = read_project(settings, backend)
    if settings.backend == "auto" and not project.has_device_code:
        backend, project = "cpu", read_project(settings, "cpu")
    yield from project_checks("build.sources", project)
    for extension in project.extensions:
        findings = missing_sources(extension)
        if not extension.sources:
            cause = f"{extension.name} has no sources for the {backend} backend."
            findings = [Finding(Code.MISSING_SOURCE, cause, "Choose another with --backend.")]
        count = f"{len(extension.sources)} sources for {backend}, read from {project.origin}"
        yield Check(
            f"build.sources:{extension.name}",
            "fail" if findings else "pass",
            count + (f"; {len(findings)} missing" if findings and extension.sources else ""),
            tuple(findings),
            details=tuple(_understood(extension)),
            data={
                "origin": project.origin,
                "sources": [extension.label(source.path) for source in extension.sources],
            },
        )
        for folder in extension.includes:
            if not folder.is_dir() and not any(
                folder in path.parents for path in extension.generated
            ):
                cause = f"The include folder {extension.label(folder)} does not exist."
                finding = Finding(Code.MISSING_HEADER, cause, "Create it, or fetch the submodule.")
                yield verdict(f"build.sources:{extension.label(folder)}", [finding], "", "warn")


def full(
    settings: Settings, progress: Progress, no_verify: bool = False, loader: str | None = None
) -> Iterator[Check]:
    """Build the whole library, then verify it."""
    through_torch = uses_torch_loader(loader)

    def work(job: Job) -> Iterator[Check]:
        with planned(job.extension, job.target, settings, progress) as plan:
            if through_torch:
                from kernelwright.stages.loader import load_sets

                artifact = yield from load_sets(
                    job, plan, {job.id(): plan.compiles}, settings, progress
                )
            else:
                artifact = yield from build_library(job, plan, settings, progress)
            if artifact and no_verify:
                yield Check(job.id("run"), "skip", "compiled, not verified: --no-verify")
            elif artifact:
                yield from verify(job, plan, artifact, settings)

    return for_each_job("build.full", settings, work)


def clean(
    settings: Settings,
    progress: Progress,
    cache: bool = False,
    locks: bool = False,
    lock: str | None = None,
) -> Iterator[Check]:
    """Remove the project's build output, and nothing that the tool did not make."""
    if cache:
        yield Check(
            "build.clean:cache", "pass", f"freed {megabytes(caches.empty())} in {cache_dir()}"
        )
    if locks or lock is not None:
        from kernelwright.stages.locks import remove_locks

        yield from remove_locks(settings, lock)
    if cache or locks or lock is not None:
        return
    removed = folders.clean(settings, progress)
    summary = f"removed {len(removed)} folders from {folders.build_dir(settings)}"
    yield Check("build.clean", "pass", summary if removed else "nothing to remove")


def _understood(extension: Extension) -> Iterator[str]:
    for source in extension.sources:
        lines = len(read_text(source.path).splitlines())
        kind = "device" if source.on_device else "host"
        flags = f": {' '.join(source.flags)}" if source.flags else ""
        yield f"{extension.label(source.path)} ({kind}, {lines} lines){flags}"
    for title, values in (
        ("include", [extension.label(folder) for folder in extension.includes]),
        ("link", extension.link_flags),
        ("targets", extension.archs),
        ("generated", [extension.label(path) for path in extension.generated]),
    ):
        if values:
            yield f"{title}: {' '.join(values)}"
