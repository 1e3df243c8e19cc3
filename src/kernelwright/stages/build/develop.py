"""build.develop: builds, and puts the modules where the project's package imports them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

from kernelwright.backends import CPU, Backend
from kernelwright.builder.plan import prepare_build
from kernelwright.checks import Artifact, Check, Code, Finding, problem
from kernelwright.errors import Failure
from kernelwright.files import read_if_present, write_atomically
from kernelwright.program import PROGRAM
from kernelwright.project.model import Extension
from kernelwright.registry.declare import stage
from kernelwright.registry.options import PARTIAL_BUILD
from kernelwright.workflow import auto
from kernelwright.workflow.compile import Job, build_library
from kernelwright.workflow.jobs import for_each_job
from kernelwright.workflow.ops_module import is_module, is_ours, ops_module, package_of
from kernelwright.workflow.run import Run
from kernelwright.workflow.verify import static_checks


@stage("build.develop", options=PARTIAL_BUILD)
def develop(run: Run) -> Iterator[Check]:
    """Build, and put the modules where your package imports them."""

    def work(job: Job) -> Iterator[Check]:
        if job.target.cross:
            raise Failure(_cannot_load(run, job.target.backend))
        with prepare_build(job.extension, job.target, run.build_options) as plan:
            artifact = yield from build_library(job, plan)
            if artifact is None:
                return
            failed = [c for c in static_checks(job, artifact, run.limits.probe) if c.failed]
            yield from failed or _put_in_place(job, artifact, run.torch().module_suffix)

    yield from for_each_job(run, work, [_backend(run)])


def _backend(run: Run) -> Backend:
    """Under `auto`, the one that this torch can load."""
    settings, torch, backend = run.settings, run.torch(), auto.main_backend(run)
    is_chosen = settings.backend or settings.archs or settings.rocm_was_typed
    if torch.can_load(backend):
        return backend
    if not is_chosen and (torch.backend.is_gpu or _has_a_cpu_build(run, backend)):
        return torch.backend
    raise Failure(_cannot_load(run, backend))


def _has_a_cpu_build(run: Run, backend: Backend) -> bool:
    """Whether the project says so, or its script leaves the kernels out for a torch without GPUs."""
    project = run.read_project(backend)
    if project.backends or project.script is None:
        return CPU in project.backends
    try:
        on_cpu = run.read_project(CPU)
    except Failure:
        return False
    is_loaded = any(
        each.is_imported is not None and not (each.placement or each.is_built_by_cmake)
        for each in on_cpu.extensions
    )
    return on_cpu.script is not None and not (on_cpu.has_device_code or is_loaded)


def _cannot_load(run: Run, backend: Backend) -> Finding:
    cause = f"{run.torch().title} cannot load {backend} code, so nothing was installed."
    fix = (
        f"Install a {backend} build of torch. Without one, `{PROGRAM} test.run` runs your tests on "
        "the emulator."
    )
    return Finding(Code.WRONG_TORCH, cause, fix)


def _put_in_place(job: Job, artifact: Artifact, suffix: str) -> Iterator[Check]:
    extension, check_id = job.extension, job.id("files")
    files = _files_for(extension, artifact.path, suffix)
    if not files:
        loader, reason = package_of(extension).folder / "_ops.py", "no package imports it by name"
        if loader.exists():
            reason = f"{extension.label(loader)} is the project's own"
        summary = f"wrote nothing: {reason}, so load the library from where it is"
        yield Check(check_id, "pass", summary, artifacts=(artifact,))
        return
    for path, content in files.items():
        # A running process keeps the old file, which must not change under it.
        write_atomically(path, content)
    library, *_ = files
    library.chmod(artifact.path.stat().st_mode)
    names = [extension.label(path) for path in files]
    placed = (replace(artifact, path=library),)
    yield Check(
        check_id, "pass", f"wrote {', '.join(names)}", data={"files": names}, artifacts=placed
    )
    if findings := list(_rivals(library, suffix, extension)):
        yield problem(job.id("older"), findings, "warn")


def _files_for(extension: Extension, library: Path, suffix: str) -> dict[Path, bytes | str]:
    """The library first."""
    name, package = extension.module or extension.name, package_of(extension).folder
    if extension.placement:
        return {extension.placement.path: library.read_bytes()}
    if (package / "__init__.py").is_file():
        loader = read_if_present(package / "_ops.py")
        if loader and not is_ours(loader, name, library):
            return {}
        placed = package / library.name
        text = ops_module(name, library)
        return {placed: library.read_bytes(), package / "_ops.py": text}
    # A call of `load` builds its own, and would not import this one.
    if extension.is_imported is not True and is_module(library, name):
        return {extension.root / f"{name}{suffix}": library.read_bytes()}
    return {}


def _rivals(library: Path, suffix: str, extension: Extension) -> Iterator[Finding]:
    """Files of an earlier build that Python would import in the place of this one."""
    stem = library.name.partition(".")[0]
    for path in (library.with_name(stem + each) for each in (suffix, *EXTENSION_SUFFIXES[1:])):
        if path == library:
            return
        if path.exists():
            cause = f"Python imports {path.name} before {library.name}."
            yield Finding(Code.FILE_SYSTEM, cause, "Remove it.", extension.label(path))
