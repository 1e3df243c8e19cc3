"""Version mismatches between torch and the toolchain, Triton, sources, GPUs or a library."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from kernelwright.base.checks import Code, Finding
from kernelwright.base.program import PROGRAM
from kernelwright.base.text import read_if_present
from kernelwright.base.versions import dotted, named_version, release
from kernelwright.binary.elf import Library
from kernelwright.knowledge.backends import ROCM, backend_of_wheel
from kernelwright.knowledge.triton_releases import pinned_triton
from kernelwright.machine import gpus
from kernelwright.machine.torch import Torch
from kernelwright.machine.triton import Triton
from kernelwright.toolchain.model import Toolchain

_REBUILD = "Rebuild it with this torch, or install the torch that it was built for."


@dataclass(frozen=True)
class Mismatch:
    finding: Finding
    fatal: bool = True


def against_expected(torch: Torch, expected: str | None) -> list[Mismatch]:
    """Compare torch with a release, which may have a local tag: 2.10+rocm7.0, 2.11+cu130."""
    if expected is None:
        return []
    tag = expected.partition("+")[2]
    backend = backend_of_wheel(tag)
    cause = f"torch {expected} is expected, but this is {torch.title}."
    finding = Finding(Code.WRONG_TORCH, cause, f"Install torch {expected}.")
    if release(expected) != torch.release or (backend.is_gpu and backend is not torch.backend):
        return [Mismatch(finding)]
    wanted, own = release(tag.removeprefix(ROCM.wheel_prefix)), torch.rocm_versions
    if wanted and own and not own.fits(wanted):
        return [Mismatch(finding, fatal=not own.distance(wanted))]
    return []


def against_toolchain(torch: Torch, toolchain: Toolchain) -> list[Mismatch]:
    own = torch.toolkit
    if torch.backend is not toolchain.backend or own is None or own == toolchain.release:
        return []
    version = dotted(own)
    cause = f"The compiler is {toolchain.title}, but this is {torch.title}."
    fix = f"Point CUDA_HOME at a CUDA {version} toolkit, or install the torch that matches."
    if versions := torch.rocm_versions:
        fetch = f"{PROGRAM} toolchain.fetch --rocm {dotted(versions.option)}"
        fix = f"Point ROCM_PATH at {named_version(versions.option)}, or run `{fetch}`."
    return [Mismatch(Finding(Code.TOOLKIT_SKEW, cause, fix), fatal=own[0] != toolchain.release[0])]


def against_triton(torch: Torch, triton: Triton, *, uses_inductor: bool) -> list[Mismatch]:
    """Kernels of the project's own run on any Triton. torch.compile relies on the internals of one."""
    findings, pin = [], pinned_triton(torch.version)
    names = list(triton.distributions)
    if len(names) > 1:
        cause = (
            f"{' and '.join(names)} are both installed, and one has overwritten the other's files."
        )
        fix = f"Run `pip uninstall {' '.join(names)}`, then install torch again, which brings its own."
        findings.append(Finding(Code.TOOLKIT_SKEW, cause, fix))
    if uses_inductor and pin and release(triton.version) not in (None, release(pin)):
        cause = (
            f"torch.compile of {torch.title} is made for Triton {pin}, not this {triton.version}."
        )
        fix = f"Run `pip install triton=={pin}`."
        if torch.hip:
            fix = "Uninstall this Triton, then install torch again, which brings its own."
        findings.append(Finding(Code.TOOLKIT_SKEW, cause, fix))
    return [Mismatch(finding, fatal=False) for finding in findings]


def against_sources(torch: Torch, folder: Path | None) -> list[Mismatch]:
    if folder is None:
        return []
    path = folder / "version.txt"
    theirs = release(read_if_present(path))
    if theirs is None:
        cause = f"{path} is missing or has no version, so the sources could not be compared."
        fix = "Point --pytorch-dir at the top of a PyTorch checkout."
        return [Mismatch(Finding(Code.SOURCE_SKEW, cause, fix), fatal=False)]
    cause = (
        f"The sources in {folder} are version {dotted(theirs)}, but the wheel is {torch.version}."
    )
    fix = f"Check out release/{dotted(torch.release)}, or install a {dotted(theirs)} wheel."
    return [] if theirs == torch.release else [Mismatch(Finding(Code.SOURCE_SKEW, cause, fix))]


def against_flags(torch: Torch, flags: Iterable[str]) -> list[Mismatch]:
    other = f"-D_GLIBCXX_USE_CXX11_ABI={int(not torch.cxx11_abi)}"
    if other not in flags:
        return []
    cause = f"The build passes {other}, but torch was built with the other C++ ABI."
    return [Mismatch(Finding(Code.UNDEFINED_SYMBOL, cause, "Remove that flag."))]


def against_gpus(owner: str, archs: Sequence[str], visible: Sequence[gpus.Gpu]) -> list[Mismatch]:
    """Find GPUs without code. Fatal only if that is all of them: one may be an integrated GPU."""
    present = list(dict.fromkeys(gpu.arch for gpu in visible))
    lacking = [arch for arch in present if archs and not gpus.runs_on(archs, arch)]
    cause = f"{owner} has code for {', '.join(archs)}, but none for the {', '.join(lacking)} here."
    finding = Finding(Code.ARCH_MISSING, cause, "Install or build a version for this GPU.")
    return [Mismatch(finding, fatal=lacking == present)] if lacking else []


def against_torch_code(torch: Torch, visible: Sequence[gpus.Gpu]) -> list[Mismatch]:
    """Like `against_gpus` for torch itself, whose code may come in a package for each target."""
    if mismatches := against_gpus(torch.title, torch.archs, visible):
        return mismatches
    usable = gpus.supported(visible, torch)
    lacking = list(dict.fromkeys(gpu.arch for gpu in visible if gpu not in usable))
    extras = ",".join(f"device-{arch}" for arch in lacking)
    cause = f"The package with the {', '.join(lacking)} code of {torch.title} is not installed."
    fix = f"Run `pip install 'torch[{extras}]=={torch.version}'`, with the index that it came from."
    return [Mismatch(Finding(Code.ARCH_MISSING, cause, fix), fatal=not usable)] if lacking else []


def against_library(torch: Torch, library: Library) -> list[Mismatch]:
    findings = []
    if library.cxx11_abi not in (None, torch.cxx11_abi):
        cause = f"{library.path.name} and torch were built with different C++ ABIs."
        findings.append(Finding(Code.UNDEFINED_SYMBOL, cause, _REBUILD))
    for name in library.needed:
        runtime = re.fullmatch(rf"lib{torch.backend.runtime_library}\.so\.(\d+).*", name)
        if runtime and torch.toolkit and int(runtime[1]) != torch.toolkit[0]:
            cause = (
                f"{library.path.name} needs {name}, but {torch.title} loads another version of it."
            )
            findings.append(Finding(Code.DUPLICATE_RUNTIME, cause, _REBUILD))
    return [Mismatch(finding) for finding in findings]


def among_runtimes(torch: Torch) -> list[Mismatch]:
    fix = "Take the other ROCm off LD_PRELOAD and LD_LIBRARY_PATH, so that torch's own is used."
    mismatches = []
    for name in ("libamdhip64", "libhsa-runtime64"):
        if len(paths := [path for path in torch.libraries if name in path]) > 1:
            cause = f"Importing torch loads both {' and '.join(paths)}."
            mismatches.append(Mismatch(Finding(Code.DUPLICATE_RUNTIME, cause, fix)))
    return mismatches
