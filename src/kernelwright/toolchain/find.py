"""Finds the toolchain of any backend."""

from __future__ import annotations

from kernelwright.base.versions import Release
from kernelwright.knowledge.backends import CUDA, ROCM, Backend
from kernelwright.machine.torch import Torch
from kernelwright.toolchain import cuda, rocm
from kernelwright.toolchain.host import find_host
from kernelwright.toolchain.model import Toolchain

_FINDERS = {ROCM: rocm.find_all, CUDA: cuda.find_all}


def installed_toolkits(backend: Backend, torch: Torch | None) -> list[Toolchain]:
    """A GPU backend's toolkits on this machine, most preferred first."""
    return _FINDERS[backend](torch.site if torch else None)


def find_toolchain(
    backend: Backend, torch: Torch | None, wanted: Release | None, limit: float
) -> Toolchain:
    """The toolchain to build with. `wanted` is the value of --rocm, if any."""
    if not backend.is_gpu:
        return find_host(limit)
    site = torch.site if torch else None
    if backend is ROCM:
        versions = torch and torch.rocm_versions
        return rocm.choose(site, wanted, versions.option if versions else None)
    return cuda.choose(site, torch.toolkit if torch and torch.backend is backend else None)
