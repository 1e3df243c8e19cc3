"""Chooses what to build for: a backend's toolchain and its GPU targets."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from kernelwright.backends import CPU, ROCM, Backend
from kernelwright.builder.target import Target
from kernelwright.checks import Check, Code, Finding, problem
from kernelwright.errors import Failure, UsageError
from kernelwright.machine import gpus
from kernelwright.program import PROGRAM
from kernelwright.project.model import Extension
from kernelwright.settings import split_list
from kernelwright.toolchain import archs
from kernelwright.toolchain.host import find_host
from kernelwright.toolchain.model import Toolchain
from kernelwright.versions import Release, dotted, named_version
from kernelwright.workflow.amd_access import unusable_amd_gpu
from kernelwright.workflow.kernel_limits import within_limits
from kernelwright.workflow.outcomes import NO_GPU_FIX

if TYPE_CHECKING:
    from kernelwright.workflow.run import Run


def target_for(
    run: Run,
    backend: Backend,
    project_archs: Sequence[str] | None = None,
    *,
    may_lack_gpu: bool = False,
    host_compiler: str = "",
) -> Target:
    """The target for a backend. Without `project_archs`, those of the settings are used."""
    torch, toolchain = run.torch_if_usable(), run.toolchain(backend)
    host = find_host(run.limits.probe, host_compiler)
    if not backend.is_gpu:
        return Target(host, host, (), torch)
    limit = run.limits.probe
    if not may_lack_gpu:
        _require_gpu_if_asked(run, backend)
    if project_archs is None:
        project_archs = run.settings.config.get(backend.name, {}).get("archs", ())
    try:
        chosen = _choose_archs(run, backend, project_archs)
        archs.require_known(toolchain, chosen, limit)
    except Failure as failure:
        finding = failure.finding
        if run.settings.archs is None or finding.code != Code.ARCH_UNKNOWN:
            raise
        raise UsageError(f"{finding.cause} {finding.fix}", code=finding.code) from None
    has_clang = run.settings.host_clang and backend is ROCM and toolchain.parts
    return Target(toolchain, host, chosen, torch, toolchain.parts[0] if has_clang else None)


def target_of_extension(
    run: Run, extension: Extension, backend: Backend, *, is_alone: bool
) -> tuple[Extension, Target, list[str]]:
    """The extension's target, with what `within_limits` leaves of both, and its notes."""
    # A CppExtension beside a CUDAExtension is plain host code on every backend.
    own = backend if extension.has_device_code or is_alone else CPU
    target = target_for(run, own, extension.archs, host_compiler=extension.host_compiler)
    return within_limits(extension, target)


def _require_gpu_if_asked(run: Run, backend: Backend) -> None:
    settings, torch = run.settings, run.torch_if_usable()
    # Whoever sends work to a GPU must not get a pass from the emulator instead.
    is_sent = settings.run_with and settings.emulate != "always"
    if (settings.require_gpu or is_sent) and not run.survey().usable(backend, torch):
        option = "--require-gpu" if settings.require_gpu else "--run-with"
        cause = f"No {backend.vendor} GPU is usable, and {option} was given."
        causes = [each.finding for each in unusable_amd_gpu(run.survey())]
        raise Failure(causes[0] if causes else Finding(Code.NO_GPU, cause, NO_GPU_FIX))


def named_archs(
    backend: Backend, option: Sequence[str] | None, project_archs: Sequence[str]
) -> tuple[tuple[str, ...], str] | None:
    """The targets that --arch, torch's variable or the project names, and which of them does."""
    if option is not None:
        return tuple(option), "--arch"
    if os.environ.get(backend.arch_variable):
        return split_list(os.environ[backend.arch_variable]), backend.arch_variable
    return (tuple(project_archs), "The project") if project_archs else None


def posed_archs(run: Run, backend: Backend) -> tuple[str, ...]:
    """The targets that a build script is told of, in the order named. Empty for the default.

    A name that is no target is left out here, and reported by the build.
    """
    option = [n for n in run.settings.archs or () if archs.backend_of(n) in (backend, None)]
    configured = run.settings.config.get(backend.name, {}).get("archs", ())
    named = named_archs(backend, option or None, configured) if backend.is_gpu else None
    found: list[str] = []
    for name in named[0] if named else ():
        with suppress(Failure):
            if name.lower() == "native":
                found += _choose_archs(run, backend, [name])
            for plain in archs.plain_names(name):
                # `sm_90` comes before its PTX, `compute_90`.
                found += reversed(archs.canonical(backend, [plain], "--arch"))
    return tuple(dict.fromkeys(found))


def target_warnings(run: Run, target: Target) -> Iterator[Check]:
    """Say before a build what is amiss with its toolchain, its targets or an AMD GPU."""
    if findings := other_version_findings(target.toolchain, run.settings.rocm):
        yield problem(f"{run.stage}:{target.backend}:version", findings, "warn")
    if target.toolchain.shortfall:
        yield problem(f"{run.stage}:{target.backend}:sdk", [target.toolchain.shortfall], "warn")
    if target.backend is ROCM and (causes := unusable_amd_gpu(run.survey())):
        yield problem(f"{run.stage}:{target.backend}:gpu", [c.finding for c in causes], "warn")
    yield from _note_on_variable(run, target)
    if target.host_clang:
        summary = (
            "host-compiler is clang, so host files without OpenMP get the toolchain's clang. "
            f"torch's own build would use {target.host.title}, whose verdict and code may differ"
        )
        yield Check(f"{run.stage}:{target.backend}:host-compiler", "pass", summary)


def _note_on_variable(run: Run, target: Target) -> Iterator[Check]:
    """Say so if torch's variable adds targets to the GPU's own: some images preset nine."""
    variable = target.backend.arch_variable
    if run.settings.archs is not None or not os.environ.get(variable):
        return
    present = {gpu.arch for gpu in run.survey().usable(target.backend, target.torch)}
    others = [arch for arch in target.archs if not any(gpus.runs_on([arch], p) for p in present)]
    if present and others:
        summary = (
            f"{variable} outranks the GPU ({', '.join(sorted(present))}), so each file is "
            f"compiled for {', '.join(others)}; `--arch native` builds for the GPU alone"
        )
        yield Check(f"{run.stage}:{target.backend}:variable", "pass", summary)


def other_version_findings(toolchain: Toolchain, wanted: Release | None) -> list[Finding]:
    """A finding if a ROCm toolchain is not the version that the user asked for."""
    if toolchain.backend is not ROCM or wanted is None or toolchain.rocm_versions.fits(wanted):
        return []
    cause = f"{named_version(wanted)} is not installed. The nearest version, {toolchain.title}, is used."
    fix = (
        f"Try `{PROGRAM} toolchain.fetch --rocm {dotted(wanted)}`, or install it and set ROCM_PATH."
    )
    return [Finding(Code.TOOLCHAIN_VERSION, cause, fix)]


def _choose_archs(run: Run, backend: Backend, project_archs: Sequence[str]) -> tuple[str, ...]:
    named = named_archs(backend, run.settings.archs, project_archs)
    if named and [name.lower() for name in named[0]] != ["native"]:
        return archs.canonical(backend, *named)
    usable = run.survey().usable(backend, run.torch_if_usable())
    family = run.settings.selection.family
    present = [gpu.arch for gpu in usable if gpus.in_family(gpu.arch, family)]
    if named and not present:
        raise archs.unknown(backend, f"{named[1]} says 'native', but no GPU is usable.")
    return archs.canonical(backend, present or backend.default_archs, "The GPU's driver")
