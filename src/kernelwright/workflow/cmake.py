"""Configures a project with CMake, with the run's torch and toolkits."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from kernelwright.backends import CUDA, Backend
from kernelwright.builder import folders
from kernelwright.checks import Code, Finding
from kernelwright.errors import Failure
from kernelwright.files import digest
from kernelwright.project.cmake.configure import configure
from kernelwright.project.cmake.machine import machine_for
from kernelwright.project.model import CMakeCall, Configured
from kernelwright.toolchain import archs
from kernelwright.toolchain.model import Toolchain

if TYPE_CHECKING:
    from kernelwright.workflow.run import Run


def configure_for(run: Run, call: CMakeCall, backend: Backend) -> Configured:
    torch, limit = run.torch(), run.limits.compile
    own = [name for name in run.settings.archs or () if archs.backend_of(name) is backend]
    targets = archs.canonical(backend, own, "--arch") if own else backend.default_archs
    machine = machine_for(torch, _toolkit(run, backend), targets)
    key = digest(folders.owner(run.root, run.build_dir), torch.identity, targets)
    folder = run.build_dir / f"cmake-{backend}-{key[:8]}"
    with folders.lock_folder(folder, run.root, 2 * limit, run.progress):
        return configure(call, run.root, machine, folder, limit, run.progress)


def _toolkit(run: Run, backend: Backend) -> Toolchain | None:
    """A missing ROCm is left to the build to report, since a project of host code needs none."""
    if backend is not CUDA:
        with suppress(Failure):
            return run.toolchain(backend) if backend.is_gpu else None
        return None
    try:
        return run.toolchain(CUDA)
    except Failure as failure:
        major = (run.torch().toolkit if run.torch().backend is CUDA else None) or (13, 0)
        cause = f"CMake needs nvcc to configure the project's CUDA build. {failure.finding.cause}"
        package = f"'cuda-toolkit[nvcc,cudart,cccl,crt,nvvm]=={major[0]}.*'"
        fix = f"Run `{run.python} -m pip install {package}`, which needs no GPU."
        raise Failure(Finding(Code.MISSING_SDK_PART, cause, fix)) from None
