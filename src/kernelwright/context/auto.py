"""The meaning of `--backend auto`. Nothing else chooses a backend."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from kernelwright.base.checks import Code
from kernelwright.base.errors import Failure, NoProject
from kernelwright.context.model import Context
from kernelwright.context.projects import read_project
from kernelwright.knowledge.backends import CPU, CUDA, ROCM, Backend
from kernelwright.machine.torch import Torch
from kernelwright.project.model import Extension
from kernelwright.toolchain import rocm
from kernelwright.toolchain.archs import backend_of
from kernelwright.toolchain.find import installed_toolkits


def preferred_backend(context: Context, archs: Sequence[str] = ()) -> Backend:
    """The backend that the options or `archs` name or imply, else a usable GPU's, else ROCm."""
    settings = context.settings
    if settings.backend:
        return settings.backend
    if implied := next(filter(None, map(backend_of, (*archs, *(settings.archs or ())))), None):
        return implied
    implies_rocm = settings.rocm_was_typed or settings.emulate == "always"
    if not implies_rocm and context.survey().usable(CUDA, context.torch_if_usable()):
        return CUDA
    return ROCM


def main_backend(context: Context) -> Backend:
    """The preferred backend, or the CPU under `auto` for a project with no device code."""
    backend = preferred_backend(context)
    if context.settings.backend is None:
        # Ignore a missing project here. The stage that needs it reports that.
        with suppress(NoProject):
            project = read_project(context, backend)
            # On the CPU, nothing would say that the project's kernels were left out.
            lost_kernels = any(each.code == Code.NO_KERNELS for each in project.warnings)
            return backend_for(context, has_device_code=project.has_device_code or lost_kernels)
    return backend


def backend_for(context: Context, *, has_device_code: bool) -> Backend:
    return preferred_backend(context) if has_device_code or context.settings.backend else CPU


def extension_backend(extension: Extension, backend: Backend, *, is_alone: bool = False) -> Backend:
    """A CppExtension beside a CUDAExtension, or one that `load` builds, is plain host code."""
    return backend if extension.has_device_code or is_alone else CPU


def drop_in_backend(torch: Torch) -> Backend:
    """That of the running torch. CUDA for a CPU torch, so that device sources are not left out."""
    return torch.backend if torch.backend.is_gpu else CUDA


def build_backends(context: Context) -> list[Backend]:
    """The main backend, and also the CPU if the project supports it and no AMD GPU is usable."""
    backend = main_backend(context)
    if context.settings.backend is None and backend is ROCM:
        has_gpu = context.survey().usable(ROCM, context.torch())
        if not has_gpu and CPU in read_project(context, backend).backends:
            return [backend, CPU]
    return [backend]


def push_backends(context: Context) -> list[Backend]:
    """Every backend that the project says it supports, or else the main one."""
    supported = (
        ()
        if context.settings.backend
        else read_project(context, preferred_backend(context)).backends
    )
    return list(supported) or [main_backend(context)]


def probe_backend(context: Context) -> Backend:
    """The backend whose tools are tested. A host-only project does not need ROCm installed."""
    backend = preferred_backend(context)
    if backend is ROCM and not rocm.rank(installed_toolkits(ROCM, context.torch_if_usable()), None):
        with suppress(Failure):
            return main_backend(context)
    return backend
