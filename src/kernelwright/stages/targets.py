"""Decides what to build for: the meaning of `--backend auto`, and of each default."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from kernelwright.builder.target import Target
from kernelwright.checks import Check, Code, Finding
from kernelwright.diagnose import skew
from kernelwright.errors import Failure, NoProject
from kernelwright.machine import gpus
from kernelwright.machine.torch import Torch, find_torch
from kernelwright.program import PROGRAM
from kernelwright.project.model import Extension, Project
from kernelwright.project.read import read_project
from kernelwright.settings import Settings, split_list
from kernelwright.stages.outcomes import guarded, mismatch_check, tolerated, verdict
from kernelwright.stages.placement import VENDORS, unusable_amd_gpu, usable_gpus
from kernelwright.toolchain import archs, cuda, rocm
from kernelwright.toolchain.host import find_host
from kernelwright.toolchain.model import Toolchain
from kernelwright.versions import dotted


@dataclass(frozen=True)
class Job:
    """One extension for one target, within one task."""

    task: str
    extension: Extension
    target: Target
    # Tells this job's checks from those of the task's other jobs.
    name: str
    is_first: bool = True

    def id(self, *parts: str) -> str:
        return ":".join([self.task, self.name, *parts])

    def id_of(self, subject: str) -> str:
        """The id for a file or set. Only later jobs, such as the CPU build, need their name."""
        return f"{self.task}:{subject}" + ("" if self.is_first else f":{self.name}")


def device_backend(settings: Settings, torch: Torch | None) -> str:
    """The backend that the options name, else that of a usable GPU, else ROCm."""
    if settings.backend != "auto":
        return settings.backend
    if implied := next(filter(None, map(archs.backend_of, settings.archs or ())), None):
        return implied
    if settings.asks_for_rocm or (torch and torch.backend != "cuda"):
        return "rocm"
    return "cuda" if usable_gpus("cuda", torch, settings) else "rocm"


def probe_backend(settings: Settings, torch: Torch | None) -> str:
    """Likewise, but a project of host code alone is not failed for lacking ROCm."""
    backend = device_backend(settings, torch)
    if (
        settings.backend == "auto"
        and backend == "rocm"
        and not rocm.find_all(torch.site if torch else None)
    ):
        with suppress(NoProject, Failure):
            return backend if read_project(settings, backend).has_device_code else "cpu"
    return backend


def toolchain_for(backend: str, settings: Settings, torch: Torch | None) -> Toolchain:
    site = torch.site if torch else None
    own = torch.toolkit if torch and torch.backend == backend else None
    if backend == "rocm":
        return rocm.choose(site, settings.rocm, own)
    return cuda.choose(site, own) if backend == "cuda" else find_host(settings.probe_limit)


def target_for(
    backend: str, settings: Settings, torch: Torch | None, configured: Sequence[str] = ()
) -> Target:
    toolchain, host = toolchain_for(backend, settings, torch), find_host(settings.probe_limit)
    if backend == "cpu":
        return Target(host, host, (), torch)
    if settings.require_gpu and not usable_gpus(backend, torch, settings):
        cause = f"No {VENDORS[backend]} GPU is usable, and --require-gpu was given."
        missing = Finding(Code.NO_GPU, cause, f"See `{PROGRAM} env.gpus`, or drop --require-gpu.")
        raise Failure([*unusable_amd_gpu(torch, settings), missing][0])
    chosen = _archs_for(backend, settings, torch, configured)
    archs.require_known(toolchain, chosen, settings.probe_limit)
    return Target(toolchain, host, chosen, torch)


def configured_target(backend: str, settings: Settings, torch: Torch | None) -> Target:
    """The target for work that does not read the project's sources."""
    return target_for(backend, settings, torch, settings.config.get(backend, {}).get("archs", ()))


def reservations(task: str, target: Target, settings: Settings) -> Iterator[Check]:
    """What a user should hear about a ROCm target before anything is built for it."""
    if target.backend != "rocm":
        return
    if findings := nearest_version_findings(target.toolchain, settings):
        yield verdict(f"{task}:rocm:version", findings, "", "warn")
    if findings := unusable_amd_gpu(target.torch, settings):
        yield verdict(f"{task}:rocm:gpu", findings, "", "warn")


def nearest_version_findings(toolchain: Toolchain, settings: Settings) -> list[Finding]:
    if settings.rocm in (None, toolchain.release):
        return []
    wanted = dotted(settings.rocm)
    cause = f"HIP {wanted} is not here; {toolchain.title} is the nearest of its major."
    fix = f"Try `{PROGRAM} toolchain.fetch --rocm {wanted}`, or install it and set ROCM_PATH."
    return [Finding(Code.TOOLCHAIN_VERSION, cause, fix)]


def for_each_job(
    task: str, settings: Settings, work: Callable[[Job], Iterator[Check]]
) -> Iterator[Check]:
    """Do `work` for each extension and backend. One that cannot be built stops no other."""
    torch = find_torch(settings)
    backends = backends_for(settings, torch)
    first = True

    def jobs(backend: str) -> Iterator[Check]:
        nonlocal first
        project = read_project(settings, backend)
        yield from project_checks(f"{task}:{backend}", project)
        warned = False
        for extension in project.extensions:
            if not extension.sources:
                cause = f"{extension.name} has no sources for the {backend} backend."
                finding = Finding(Code.MISSING_SOURCE, cause, "Choose another with --backend.")
                yield verdict(f"{task}:{backend}:{extension.name}", [finding], "")
                continue
            # A CppExtension beside a CUDAExtension is plain host code on every backend.
            own = backend if extension.has_device_code or len(project.extensions) == 1 else "cpu"
            target = target_for(own, settings, torch, extension.archs)
            if own != "cpu" and not warned:
                warned = True
                yield from reservations(task, target, settings)
            name = backend if len(project.extensions) == 1 else f"{backend}:{extension.name}"
            job, first = Job(task, extension, target, name, first), False
            compared = skew_check(job, torch, settings)
            if compared.findings:
                yield compared
            if not compared.failed:
                yield from guarded(job.id(), work(job))

    for backend in backends:
        for check in guarded(f"{task}:{backend}", jobs(backend)):
            yield _excused(check) if len(backends) > 1 and torch.backend != backend else check


def project_checks(prefix: str, project: Project) -> Iterator[Check]:
    if project.faults or project.warnings:
        findings = (*project.faults, *project.warnings)
        yield verdict(f"{prefix}:project", findings, "", "fail" if project.faults else "warn")


def backends_for(settings: Settings, torch: Torch | None) -> list[str]:
    backend = device_backend(settings, torch)
    if settings.backend != "auto":
        return [backend]
    project = read_project(settings, backend)
    if not project.has_device_code:
        return ["cpu"]
    on_gpu = backend == "cuda" or (torch and usable_gpus(backend, torch, settings))
    asked_for = settings.asks_for_rocm or settings.archs is not None
    if asked_for and not on_gpu:
        # Asked for by name, so a missing toolchain must fail, not leave the CPU build to pass.
        toolchain_for(backend, settings, torch)
    return [backend, "cpu"] if "cpu" in project.backends and not on_gpu else [backend]


def skew_check(job: Job, torch: Torch, settings: Settings) -> Check:
    """The comparisons of env.skew that bear on a build."""
    mismatches = [
        *skew.against_toolchain(torch, job.target.toolchain),
        *skew.against_sources(torch, settings.pytorch_dir),
        *skew.against_flags(torch, (f for source in job.extension.sources for f in source.flags)),
        *skew.among_runtimes(torch),
    ]
    return tolerated(mismatch_check(job.id("skew"), mismatches, ""), settings)


def _excused(check: Check) -> Check:
    """With the CPU build to go on with, having no ROCm at all is a skip."""
    if any(finding.code == Code.NO_TOOLCHAIN for finding in check.findings):
        return Check(check.id, "skip", f"not built: {check.summary}", check.findings)
    return check


def _archs_for(
    backend: str, settings: Settings, torch: Torch | None, configured: Sequence[str]
) -> tuple[str, ...]:
    variable = archs.VARIABLES[backend]
    if settings.archs is not None:
        names, origin = settings.archs, "--arch"
    elif os.environ.get(variable):
        names, origin = split_list(os.environ[variable]), variable
    else:
        names, origin = tuple(configured) or ("native",), "The project" if configured else ""
    if names == ("native",):
        usable = usable_gpus(backend, torch, settings)
        present = (g.arch for g in usable if gpus.in_family(g.arch, settings.selection.family))
        names = tuple(present)
        if not names and origin:
            raise archs.unknown(backend, f"{origin} says 'native', but no GPU is usable.")
    return archs.canonical(backend, names or (() if origin else archs.DEFAULTS[backend]), origin)
