"""Configures a project with CMake, with the run's torch and toolkits."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from kernelwright.base import process
from kernelwright.base.checks import Code, Finding
from kernelwright.base.errors import Failure, require_ok
from kernelwright.base.stamps import digest
from kernelwright.builder import folders
from kernelwright.context.model import Context
from kernelwright.knowledge.backends import CUDA, ROCM, Backend
from kernelwright.project.cmake.configure import configure
from kernelwright.project.cmake.machine import machine_for
from kernelwright.project.cmake_run import CMakeCall, Configured
from kernelwright.toolchain import archs
from kernelwright.toolchain.model import Toolchain

_SCIKIT_BUILD_SETTINGS = process.PACKAGE / "project/cmake/child/scikit_build_settings.py"


def configure_for(context: Context, call: CMakeCall, backend: Backend) -> Configured:
    torch, limit = context.torch(), context.limits.compile
    own = [name for name in context.settings.archs or () if archs.backend_of(name) is backend]
    targets = archs.canonical(backend, own, "--arch") if own else backend.default_archs
    toolkit = _toolkit(context, backend)
    key = digest(
        folders.owner(context.root, context.build_dir),
        torch.identity,
        targets,
        toolkit and toolkit.root,
    )
    folder = context.build_dir / f"cmake-{backend}-{key[:8]}"
    with folders.lock_folder(folder, context.root, 2 * limit, context.progress):
        machine = machine_for(torch, toolkit, targets, folder)
        try:
            return configure(call, machine, folder, context.copy, limit, context.progress)
        except Failure as failure:
            if backend is ROCM and failure.finding.subject == "HIP":
                context.toolchain(ROCM)  # If ROCm is missing, the project is not to blame.
            raise


def scikit_build_settings(context: Context) -> Mapping[str, Any]:
    command = process.child_command(context.python, _SCIKIT_BUILD_SETTINGS)
    result = process.run(command, limit=context.limits.probe, cwd=context.root)
    what = "scikit-build-core did not read pyproject.toml"
    require_ok(result, Code.SCRIPT_FAILED, what, "Correct [tool.scikit-build].")
    settings: Mapping[str, Any] | None = process.answers(result)[-1]
    if settings is None:
        cause = "scikit-build-core is needed to apply the `overrides` in pyproject.toml."
        fix = f"Run `{context.python} -m pip install scikit-build-core`."
        raise Failure(Finding(Code.HOST_TOOLCHAIN, cause, fix, "pyproject.toml"))
    return settings


def _toolkit(context: Context, backend: Backend) -> Toolchain | None:
    """A missing ROCm is left to the build to report, since a project of host code needs none."""
    try:
        return context.toolchain(backend) if backend.is_gpu else None
    except Failure as failure:
        if backend is not CUDA:
            return None
        major = (context.torch().toolkit if context.torch().backend is CUDA else None) or (13, 0)
        cause = f"CMake needs nvcc to configure the project's CUDA build. {failure.finding.cause}"
        package = f"'cuda-toolkit[nvcc,cudart,cccl,crt,nvvm]=={major[0]}.*'"
        fix = f"Run `{context.python} -m pip install {package}`, which needs no GPU."
        raise Failure(Finding(Code.MISSING_SDK_PART, cause, fix)) from None
