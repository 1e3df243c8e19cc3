"""Chooses what to build for: a backend's toolchain and its GPU targets."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

from kernelwright.base.checks import Check, Code, Finding, problem
from kernelwright.base.errors import Failure, UsageError
from kernelwright.base.program import PROGRAM
from kernelwright.base.versions import Release, dotted, named_version
from kernelwright.builder.target import Target
from kernelwright.building.kernel_limits import within_limits
from kernelwright.context.archs import choose_archs, named_archs
from kernelwright.context.auto import extension_backend
from kernelwright.context.model import Context
from kernelwright.context.outcomes import NO_GPU_FIX
from kernelwright.diagnose.amd_access import unusable_amd_gpu
from kernelwright.knowledge.backends import ROCM, Backend
from kernelwright.machine import gpus
from kernelwright.project.model import Extension
from kernelwright.toolchain import archs
from kernelwright.toolchain.host import find_host
from kernelwright.toolchain.model import Toolchain


def target_for(
    context: Context,
    backend: Backend,
    project_archs: Sequence[str] | None = None,
    *,
    may_lack_gpu: bool = False,
    host_compiler: str = "",
) -> Target:
    """The target for a backend. Without `project_archs`, those of the settings are used."""
    torch, toolchain = context.torch_if_usable(), context.toolchain(backend)
    host = find_host(context.limits.probe, host_compiler)
    if not backend.is_gpu:
        return Target(host, host, (), torch)
    limit = context.limits.probe
    if not may_lack_gpu:
        _require_gpu_if_asked(context, backend)
    if project_archs is None:
        project_archs = context.settings.config.archs_for(backend)
    named = named_archs(backend, context.settings.archs, project_archs)
    try:
        chosen = choose_archs(context, backend, named)
        archs.require_known(toolchain, chosen, limit)
    except Failure as failure:
        finding = failure.finding
        if context.settings.archs is None or finding.code != Code.ARCH_UNKNOWN:
            raise
        raise UsageError(f"{finding.cause} {finding.fix}", code=finding.code) from None
    has_clang = context.settings.host_clang and backend is ROCM and toolchain.parts
    return Target(toolchain, host, chosen, torch, toolchain.parts[0] if has_clang else None)


def target_of_extension(
    context: Context, extension: Extension, backend: Backend, *, is_alone: bool
) -> tuple[Extension, Target, list[str]]:
    """The extension's target, with what `within_limits` leaves of both, and its notes."""
    own = extension_backend(extension, backend, is_alone=is_alone)
    target = target_for(context, own, extension.archs, host_compiler=extension.host_compiler)
    return within_limits(extension, target)


def _require_gpu_if_asked(context: Context, backend: Backend) -> None:
    settings, torch = context.settings, context.torch_if_usable()
    # With --run-with, a pass on the emulator must not stand in for the requested GPU.
    is_remote = settings.run_with and settings.emulate != "always"
    if (settings.require_gpu or is_remote) and not context.survey().usable(backend, torch):
        option = "--require-gpu" if settings.require_gpu else "--run-with"
        cause = f"No {backend.vendor} GPU is usable, and {option} was given."
        causes = [each.finding for each in unusable_amd_gpu(context.survey())]
        raise Failure(causes[0] if causes else Finding(Code.NO_GPU, cause, NO_GPU_FIX))


def target_warnings(context: Context, target: Target) -> Iterator[Check]:
    """Warn before a build about problems with its toolchain, its targets or an AMD GPU."""
    prefix = f"{context.stage}:{target.backend}"
    if findings := other_version_findings(target.toolchain, context.settings.rocm):
        yield problem(f"{prefix}:version", findings, "warn")
    if target.toolchain.missing_parts:
        yield problem(f"{prefix}:sdk", [target.toolchain.missing_parts], "warn")
    if target.backend is ROCM and (causes := unusable_amd_gpu(context.survey())):
        yield problem(f"{prefix}:gpu", [cause.finding for cause in causes], "warn")
    yield from _note_on_variable(context, target)
    if target.host_clang:
        summary = (
            "host-compiler is clang, so host files without OpenMP get the toolchain's clang. "
            f"torch's own build would use {target.host.title}, whose verdict and code may differ"
        )
        yield Check(f"{prefix}:host-compiler", "pass", summary)


def _note_on_variable(context: Context, target: Target) -> Iterator[Check]:
    """A note if torch's variable adds targets to the GPU's own. Some container images preset nine."""
    variable = target.backend.arch_variable
    if context.settings.archs is not None or not os.environ.get(variable):
        return
    present = {gpu.arch for gpu in context.survey().usable(target.backend, target.torch)}
    others = [arch for arch in target.archs if not any(gpus.runs_on([arch], p) for p in present)]
    if present and others:
        summary = (
            f"{variable} overrides the GPU ({', '.join(sorted(present))}), so each file is "
            f"compiled for {', '.join(others)}; `--arch native` builds for the GPU alone"
        )
        yield Check(f"{context.stage}:{target.backend}:variable", "pass", summary)


def other_version_findings(toolchain: Toolchain, wanted: Release | None) -> list[Finding]:
    """A finding if a ROCm toolchain is not the version that the user asked for."""
    if toolchain.backend is not ROCM or wanted is None or toolchain.rocm_versions.fits(wanted):
        return []
    cause = f"{named_version(wanted)} is not installed. The nearest version, {toolchain.title}, is used."
    fix = (
        f"Try `{PROGRAM} toolchain.fetch --rocm {dotted(wanted)}`, or install it and set ROCM_PATH."
    )
    return [Finding(Code.TOOLCHAIN_VERSION, cause, fix)]
