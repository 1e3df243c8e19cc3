"""Small test programs that ship with the tool. If they fail, the machine is the cause."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path

from kernelwright.base import process
from kernelwright.base.process import PACKAGE
from kernelwright.project.model import Extension, Source
from kernelwright.toolchain.model import Toolchain

# Inside the package when it came from a wheel, and at the top of a checkout.
KERNELS = PACKAGE / "kernels" if (PACKAGE / "kernels").is_dir() else PACKAGE.parents[1] / "kernels"


def probe_extension(name: str, files: Sequence[str]) -> Extension:
    return Extension(
        f"kernelwright_{name}", KERNELS, tuple(Source(KERNELS / file) for file in files)
    )


def bare_python(toolchain: Toolchain, program: Path, request: object) -> list[str]:
    """The command for a child program that needs no torch and loads the toolchain's libraries."""
    return [
        *toolchain.dynamic_linker,
        *process.child_command(Path(sys.executable).resolve(), program, request),
    ]
