"""The meaning of `--backend auto`. Nothing else chooses a backend."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from kernelwright.backends import CPU, CUDA, ROCM, Backend
from kernelwright.checks import Code
from kernelwright.errors import Failure, NoProject
from kernelwright.toolchain import rocm
from kernelwright.toolchain.archs import backend_of
from kernelwright.toolchain.find import installed_toolkits

if TYPE_CHECKING:
    from kernelwright.workflow.run import Run


def preferred_backend(run: Run) -> Backend:
    """The backend that the options name or imply, else that of a usable GPU, else ROCm."""
    settings = run.settings
    if settings.backend:
        return settings.backend
    if implied := next(filter(None, map(backend_of, settings.archs or ())), None):
        return implied
    implies_rocm = settings.rocm_was_typed or settings.emulate == "always"
    if not implies_rocm and run.survey().usable(CUDA, run.torch_if_usable()):
        return CUDA
    return ROCM


def main_backend(run: Run) -> Backend:
    """The preferred backend, or the CPU under `auto` for a project with no device code."""
    backend = preferred_backend(run)
    if run.settings.backend is None:
        # Ignore a missing project here. The stage that needs it reports that.
        with suppress(NoProject):
            project = run.read_project(backend)
            # On the CPU, nothing would say that the project's kernels were left out.
            lost_kernels = any(each.code == Code.NO_KERNELS for each in project.warnings)
            return backend_for(run, has_device_code=project.has_device_code or lost_kernels)
    return backend


def backend_for(run: Run, *, has_device_code: bool) -> Backend:
    return preferred_backend(run) if has_device_code or run.settings.backend else CPU


def build_backends(run: Run) -> list[Backend]:
    """The main backend, and also the CPU if the project supports it and no AMD GPU is usable."""
    backend = main_backend(run)
    if run.settings.backend is None and backend is ROCM:
        has_gpu = run.survey().usable(ROCM, run.torch())
        if not has_gpu and CPU in run.read_project(backend).backends:
            return [backend, CPU]
    return [backend]


def push_backends(run: Run) -> list[Backend]:
    """Every backend that the project says it supports, or else the main one."""
    supported = () if run.settings.backend else run.read_project(preferred_backend(run)).backends
    return list(supported) or [main_backend(run)]


def probe_backend(run: Run) -> Backend:
    """The backend whose tools are tested. A host-only project does not need ROCm installed."""
    backend = preferred_backend(run)
    if backend is ROCM and not rocm.rank(installed_toolkits(ROCM, run.torch_if_usable()), None):
        with suppress(Failure):
            return main_backend(run)
    return backend
