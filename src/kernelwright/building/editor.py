"""Writes the editor's compile commands, and chooses whose headers they use: CUDA's or HIP's."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from kernelwright.base.errors import Failure, UsageError
from kernelwright.builder import folders
from kernelwright.builder.editor import cuda_headers, database
from kernelwright.builder.editor.commands import commands_for
from kernelwright.builder.target import Target
from kernelwright.building.targets import target_for
from kernelwright.context.auto import extension_backend
from kernelwright.context.model import Context
from kernelwright.knowledge.backends import CUDA, ROCM, Backend
from kernelwright.project.model import Extension, Project


def list_commands(context: Context, project: Project, backend: Backend, *, is_first: bool) -> None:
    """Update the editor's commands. A source keeps those of the first backend that a run builds."""
    # The build reports the same errors, and must not fail because of the editor's files.
    with suppress(Failure, UsageError, OSError):
        folder, limit = folders.editor_folder(context.build_dir, context.root), context.limits.probe
        with folders.lock_folder(folder, context.root, limit, context.progress):
            commands: dict[str, list[str]] = {}
            for extension in project.extensions:
                own = extension_backend(extension, backend, is_alone=len(project.extensions) == 1)
                built = target_for(context, own, extension.archs)
                read_as = _target_to_read_as(context, project, extension, built)
                commands = commands_for(extension, built, read_as, folder, limit) | commands
            database.update(
                folder, context.root, commands, is_gpu=backend.is_gpu, replaces=is_first
            )


def _target_to_read_as(
    context: Context, project: Project, extension: Extension, built: Target
) -> Target:
    """CUDA's headers where they are complete, else HIP's. The build's own if the others are absent."""
    torch = context.torch()
    with suppress(Failure, OSError):
        if built.backend is CUDA and not cuda_headers.suffice_for(
            extension, built.toolchain, torch
        ):
            return replace(built, toolchain=context.toolchain(ROCM), archs=ROCM.default_archs)
        # A ROCm torch's own headers were translated, and no longer fit CUDA's.
        if built.backend is ROCM and not torch.hip and _is_for_cuda_too(project, extension):
            toolkit = context.toolchain(CUDA)
            if not cuda_headers.missing_from(toolkit, torch):
                return replace(built, toolchain=toolkit, archs=CUDA.default_archs)
    return built


def _is_for_cuda_too(project: Project, extension: Extension) -> bool:
    has_hip_files = any(source.path.suffix == ".hip" for source in extension.sources)
    return not has_hip_files and (CUDA in project.backends or not project.backends)
