"""What torch disagrees with."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from kernelwright.binary.elf import Library
from kernelwright.checks import Code, Finding
from kernelwright.files import read_text
from kernelwright.machine import gpus
from kernelwright.machine.torch import Torch
from kernelwright.program import PROGRAM
from kernelwright.toolchain.model import Toolchain
from kernelwright.versions import dotted, release

_REBUILD = "Rebuild it with this torch, or install the torch that it was built for."


@dataclass(frozen=True)
class Mismatch:
    finding: Finding
    fatal: bool = True


def against_wish(torch: Torch, wish: str | None) -> list[Mismatch]:
    """`wish` is a release, with a local tag if the build matters too: 2.10+rocm7.0, 2.11+cu130."""
    if wish is None:
        return []
    build = wish.partition("+")[2]
    backend = "rocm" if build.startswith("rocm") else "cuda" if build.startswith("cu") else None
    finding = Finding(
        Code.WRONG_TORCH, f"torch {wish} is wanted, but this is {torch.title}.", f"Install {wish}."
    )
    if release(wish) != torch.release or backend not in (None, torch.backend):
        return [Mismatch(finding)]
    hip = release(build.removeprefix("rocm"))
    if hip and torch.toolkit and hip != torch.toolkit:
        return [Mismatch(finding, fatal=hip[0] != torch.toolkit[0])]
    return []


def against_toolchain(torch: Torch, toolchain: Toolchain) -> list[Mismatch]:
    own = torch.toolkit
    if torch.backend != toolchain.backend or own in (None, toolchain.release):
        return []
    assert own
    cause = f"The compiler is {toolchain.title}, but this is {torch.title}."
    fix = f"Point CUDA_HOME at a CUDA {dotted(own)} toolkit, or install the torch that matches."
    if torch.hip:
        fix = (
            f"Point ROCM_PATH at that HIP, or run `{PROGRAM} toolchain.fetch --rocm {dotted(own)}`."
        )
    return [Mismatch(Finding(Code.TOOLKIT_SKEW, cause, fix), fatal=own[0] != toolchain.release[0])]


def against_sources(torch: Torch, folder: Path | None) -> list[Mismatch]:
    if folder is None:
        return []
    path = folder / "version.txt"
    theirs = release(read_text(path))
    if theirs is None:
        cause = f"{path} is missing or holds no version, so the sources could not be compared."
        return [
            Mismatch(
                Finding(Code.SOURCE_SKEW, cause, "Name the top of a PyTorch checkout."), fatal=False
            )
        ]
    cause = f"The sources in {folder} are of {dotted(theirs)}, but the wheel is {torch.version}."
    fix = f"Check out release/{dotted(torch.release)}, or install a {dotted(theirs)} wheel."
    return [] if theirs == torch.release else [Mismatch(Finding(Code.SOURCE_SKEW, cause, fix))]


def against_flags(torch: Torch, flags: Iterable[str]) -> list[Mismatch]:
    other = f"-D_GLIBCXX_USE_CXX11_ABI={int(not torch.cxx11_abi)}"
    if other not in (*flags, *os.environ.get("CXX", "").split()):
        return []
    cause = f"The build passes {other}, but torch was built with the other C++ ABI."
    return [Mismatch(Finding(Code.UNDEFINED_SYMBOL, cause, "Remove that flag."))]


def against_gpus(holder: str, archs: Sequence[str], visible: Sequence[gpus.Gpu]) -> list[Mismatch]:
    """Fatal only if no GPU is covered: an integrated one often sits beside the real one."""
    present = list(dict.fromkeys(gpu.arch for gpu in visible))
    lacking = [arch for arch in present if archs and not gpus.runs_on(archs, arch)]
    cause = (
        f"{holder} holds code for {', '.join(archs)}, but none for the {', '.join(lacking)} here."
    )
    finding = Finding(
        Code.ARCH_MISSING, cause, "Get or build one for this GPU; it would crash on it."
    )
    return [Mismatch(finding, fatal=lacking == present)] if lacking else []


def against_library(torch: Torch, library: Library) -> list[Mismatch]:
    findings = []
    if library.cxx11_abi not in (None, torch.cxx11_abi):
        cause = f"{library.path.name} and torch were built with different C++ ABIs."
        findings.append(Finding(Code.UNDEFINED_SYMBOL, cause, _REBUILD))
    own = {"rocm": "amdhip64", "cuda": "cudart"}.get(torch.backend)
    for name in library.needed:
        runtime = re.fullmatch(rf"lib{own}\.so\.(\d+).*", name)
        if runtime and torch.toolkit and int(runtime[1]) != torch.toolkit[0]:
            cause = (
                f"{library.path.name} needs {name}, a second runtime beside that of {torch.title}."
            )
            findings.append(Finding(Code.DUPLICATE_RUNTIME, cause, _REBUILD))
    return [Mismatch(finding) for finding in findings]


def among_runtimes(torch: Torch) -> list[Mismatch]:
    fix = "Take the other ROCm off LD_PRELOAD and LD_LIBRARY_PATH, so that torch's own is used."
    copies = (
        [path for path in torch.libraries if name in path]
        for name in ("libamdhip64", "libhsa-runtime64")
    )
    return [
        Mismatch(
            Finding(
                Code.DUPLICATE_RUNTIME, f"Importing torch loads both {' and '.join(paths)}.", fix
            )
        )
        for paths in copies
        if len(paths) > 1
    ]
