"""build.develop: builds, and puts the modules where the project's package imports them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from kernelwright.base.checks import Artifact, Check, Code, Finding
from kernelwright.base.errors import Failure
from kernelwright.base.program import PROGRAM
from kernelwright.building.compile import Job, build_library
from kernelwright.building.jobs import for_each_job
from kernelwright.building.ops_module import package_of
from kernelwright.context import auto
from kernelwright.context.model import Context
from kernelwright.context.projects import python_only_project, read_project
from kernelwright.devices.verify import static_checks
from kernelwright.knowledge.backends import CPU, Backend
from kernelwright.registry.declare import stage
from kernelwright.registry.options import PARTIAL_BUILD
from kernelwright.stages.build.develop.in_place import install, remove_earlier


@stage("build.develop", options=PARTIAL_BUILD)
def develop(context: Context) -> Iterator[Check]:
    """Build, and put the modules where your package imports them."""

    def work(job: Job) -> Iterator[Check]:
        if job.target.cross:
            raise Failure(_cannot_load(context, job.target.backend))
        with job.planned() as plan:
            if artifact := (yield from build_library(job, plan)):
                failed = [check for check in static_checks(job, artifact) if check.failed]
                yield from failed or [_put_in_place(job, artifact)]

    yield from for_each_job(context, work, [_backend(context)])


def _backend(context: Context) -> Backend:
    """Under `auto`, the one that this torch can load."""
    settings, torch, backend = context.settings, context.torch(), auto.main_backend(context)
    is_chosen = settings.backend or settings.archs or settings.rocm_was_typed
    if torch.can_load(backend) or python_only_project(context, backend):
        return backend
    if not is_chosen and (torch.backend.is_gpu or _has_a_cpu_build(context, backend)):
        return torch.backend
    raise Failure(_cannot_load(context, backend))


def _has_a_cpu_build(context: Context, backend: Backend) -> bool:
    """Whether the project says so, or its script leaves the kernels out for a torch without GPUs."""
    project = read_project(context, backend)
    if project.backends or project.script is None:
        return CPU in project.backends
    try:
        on_cpu = read_project(context, CPU)
    except Failure:
        return False
    is_loaded = any(
        each.is_imported is not None and not (each.placement or each.is_built_by_cmake)
        for each in on_cpu.extensions
    )
    return on_cpu.script is not None and not (on_cpu.has_device_code or is_loaded)


def _cannot_load(context: Context, backend: Backend) -> Finding:
    cause = f"{context.torch().title} cannot load {backend} code, so nothing was installed."
    fix = (
        f"Install a {backend} build of torch. Without one, `{PROGRAM} test.run` runs your tests on "
        "the emulator."
    )
    return Finding(Code.WRONG_TORCH, cause, fix)


def _put_in_place(job: Job, artifact: Artifact) -> Check:
    extension, check_id = job.extension, job.id("files")
    files = install(extension, artifact.path, job.context.torch().module_suffix)
    earlier = remove_earlier(extension, files[0] if files else None)
    removed = tuple(f"removed the earlier {extension.label(path)}" for path in earlier)
    if not files:
        loader, reason = package_of(extension).folder / "_ops.py", "no package imports it by name"
        if loader.exists():
            reason = f"{extension.label(loader)} is the project's own"
        summary = f"wrote nothing: {reason}, so load the library from where it is"
        return Check(check_id, "pass", summary, details=removed, artifacts=(artifact,))
    names = [extension.label(path) for path in files]
    placed = (replace(artifact, path=files[0]),)
    summary = f"wrote {', '.join(names)}"
    return Check(
        check_id, "pass", summary, details=removed, data={"files": names}, artifacts=placed
    )
