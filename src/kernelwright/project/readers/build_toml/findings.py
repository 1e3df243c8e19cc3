"""Findings about a valid build.toml that kernel-builder would not build as it is built here."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from kernelwright.base.checks import Code, Finding
from kernelwright.knowledge.backends import Backend
from kernelwright.project.model import SOURCE_SUFFIXES, Extension
from kernelwright.project.readers.build_toml.schema import ROCM_ARCHS, Table

# For each library in `depends`, a path that its include folder has, and the table to name that in.
_LIBRARIES = {
    "cutlass": ("cutlass/cutlass.h", "tool.kernelwright.cuda"),
    "torch-stable-abi-shim": ("torch_stable_abi_shim", "tool.kernelwright"),
}


def undeclared(backend: Backend) -> Finding:
    cause = f"build.toml does not declare a {backend} build, so kernel-builder would make none."
    fix = f'Have "{backend}" in `backends`, and a [kernel] table for {backend} with its sources.'
    return Finding(Code.UNSUPPORTED, cause, fix, "build.toml")


def absent_files(named: Iterable[Path], extension: Extension) -> Iterator[Finding]:
    """The builder itself reports the sources among them."""
    for path in named:
        is_there = os.path.lexists(path) or path in extension.generated
        if not is_there and path.suffix not in SOURCE_SUFFIXES:
            cause = f"A `src` lists {extension.label(path)}, which does not exist."
            fix = "Restore the file, or take it off the list."
            yield Finding(Code.MISSING_SOURCE, cause, fix, "build.toml")


def without_targets(kernels: Mapping[str, Table]) -> Iterator[Finding]:
    for name, kernel in kernels.items():
        if kernel.get("rocm-archs") and set(kernel["rocm-archs"]).isdisjoint(ROCM_ARCHS):
            cause = f"kernel-builder supports none of the rocm-archs of [kernel.{name}]."
            fix = f"Choose from {', '.join(ROCM_ARCHS)}."
            yield Finding(Code.ARCH_UNKNOWN, cause, fix, "build.toml")


def absent_libraries(
    root: Path, groups: Iterable[Table], includes: Sequence[str]
) -> Iterator[Finding]:
    """The header libraries that kernel-builder would supply, and that no include folder has."""
    wanted = {name for group in groups for name in group.get("depends", ())}
    for name in sorted(wanted):
        marker, table = _LIBRARIES.get(name.partition("_")[0], ("", ""))
        if marker and not any((root / folder / marker).exists() for folder in includes):
            yield Finding(
                Code.UNSUPPORTED,
                f"The kernel depends on {name}, which kernelwright does not download.",
                f"Check it out, and add its include folder to `include` under [{table}].",
                "build.toml",
            )
