"""What a build is for: a backend, its compilers, its GPU targets and a torch."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from kernelwright.base.stamps import digest
from kernelwright.knowledge.backends import Backend
from kernelwright.machine.torch import Torch
from kernelwright.toolchain.model import Toolchain

# Compilers read these, so they change an object as a flag does.
COMPILER_VARIABLES = (
    *("CC", "CXX", "CPATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "CCC_OVERRIDE_OPTIONS"),
    *("HIPCC_COMPILE_FLAGS_APPEND", "HIPCC_LINK_FLAGS_APPEND", "HIP_DEVICE_LIB_PATH"),
    *("DEVICE_LIB_PATH", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN"),
)


@dataclass(frozen=True)
class Target:
    # For the cpu backend this is the host compiler too.
    toolchain: Toolchain
    host: Toolchain
    archs: tuple[str, ...] = ()
    torch: Torch | None = None
    # The toolchain's clang, if the user has chosen it for host files in the place of `host`.
    host_clang: Path | None = None

    def clang_for(self, flags: Sequence[str]) -> Path | None:
        """`host_clang`, unless a file has OpenMP, for which clang would need a runtime that torch lacks."""
        return None if any("-fopenmp" in flag for flag in flags) else self.host_clang

    @property
    def backend(self) -> Backend:
        return self.toolchain.backend

    @property
    def cross(self) -> bool:
        """Whether torch lacks this backend's libraries, and so cannot load what is built."""
        return self.torch is not None and not self.torch.can_load(self.backend)

    @property
    def title(self) -> str:
        return ", ".join(self.archs) or "the CPU"

    @property
    def identity(self) -> str:
        return digest(
            self.toolchain.stamps,
            self.toolchain.version,
            self.host.stamps,
            self.archs,
            self.torch and self.torch.identity,
            compiler_variables(),
        )


def compiler_variables() -> dict[str, str]:
    return {name: os.environ[name] for name in COMPILER_VARIABLES if os.environ.get(name)}
