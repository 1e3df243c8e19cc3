"""env.skew: versions that must agree, compared before they cause a confusing failure."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from kernelwright.binary import elf
from kernelwright.builder.manifest import Manifest, built_libraries
from kernelwright.checks import Check, Code, Finding
from kernelwright.diagnose import skew
from kernelwright.errors import NoProject, UsageError
from kernelwright.machine import gpus
from kernelwright.machine.torch import Torch, find_torch
from kernelwright.program import PROGRAM
from kernelwright.progress import Progress
from kernelwright.project.read import read_project
from kernelwright.settings import Settings
from kernelwright.stages.outcomes import guarded, lacking_hardware, mismatch_check, tolerated
from kernelwright.stages.targets import nearest_version_findings, probe_backend, toolchain_for
from kernelwright.versions import dotted


def check_skew(
    settings: Settings, progress: Progress, expect_torch: str | None = None
) -> Iterator[Check]:
    """Compare torch with the compiler, the sources, the GPU and what is built."""
    # A wish is stated just before a build, which will replace any library of another torch.
    return comparisons(settings, expect_torch, before_build=expect_torch is not None)


def check_skew_before_build(settings: Settings, progress: Progress) -> Iterator[Check]:
    return comparisons(settings, None, before_build=True)


def comparisons(settings: Settings, wish: str | None, *, before_build: bool) -> Iterator[Check]:
    if wish is not None and not re.fullmatch(r"\d{1,4}\.\d{1,4}[\w.]*(\+[\w.]+)?", wish):
        raise UsageError(f"--expect-torch must look like 2.10 or 2.10+rocm7.0, not '{wish}'.")
    torch = find_torch(settings)
    backend = probe_backend(settings, torch)
    data = {"torch": torch.version, "hip": torch.hip, "cuda": torch.cuda}
    checks = [
        replace(_check("torch", skew.against_wish(torch, wish), torch.title), data=data),
        *guarded("env.skew:toolkit", _toolkit(backend, torch, settings)),
        _check("abi", skew.against_flags(torch, _flags(backend, settings)), _abi(torch)),
        _gpu(torch, settings),
        *guarded("env.skew:library", () if before_build else _libraries(torch, settings)),
        _check("runtime", skew.among_runtimes(torch), "no two HIP runtimes are loaded with torch"),
    ]
    if settings.pytorch_dir:
        fine = f"the sources and the wheel are both of {dotted(torch.release)}"
        checks.append(_check("source", skew.against_sources(torch, settings.pytorch_dir), fine))
    yield from (tolerated(check, settings) for check in checks)


def _check(name: str, mismatches: Sequence[skew.Mismatch], fine: str) -> Check:
    return mismatch_check(f"env.skew:{name}", mismatches, fine)


def _abi(torch: Torch) -> str:
    return f"the build uses torch's {'C++11' if torch.cxx11_abi else 'pre-C++11'} ABI"


def _flags(backend: str, settings: Settings) -> list[str]:
    try:
        extensions = read_project(settings, backend).extensions
    except NoProject:
        return []
    return [flag for extension in extensions for s in extension.sources for flag in s.flags]


def _toolkit(backend: str, torch: Torch, settings: Settings) -> Iterator[Check]:
    if backend == "cpu":
        return
    toolchain = toolchain_for(backend, settings, torch)
    mismatches = skew.against_toolchain(torch, toolchain)
    if backend == "rocm":
        mismatches += [
            skew.Mismatch(f, fatal=False) for f in nearest_version_findings(toolchain, settings)
        ]
    native = torch.backend == backend
    fine = f"{toolchain.title} {'is of the same version as torch' if native else 'cross-builds'}"
    data = {"toolchain": toolchain.title, "cross": not native}
    yield replace(_check("toolkit", mismatches, fine), data=data)


def _gpu(torch: Torch, settings: Settings) -> Check:
    visible = gpus.from_driver(torch.backend, settings)
    if not visible:
        return lacking_hardware("env.skew:gpu", "torch has no GPU to be compared with")
    return _check(
        "gpu", skew.against_gpus(torch.title, torch.archs, visible), "torch has code for the GPU"
    )


def _libraries(torch: Torch, settings: Settings) -> Iterator[Check]:
    newest: dict[str, list[tuple[Path, Manifest]]] = {}
    for path, manifest in built_libraries(settings):
        if not manifest.cross:
            newest.setdefault(manifest.name, []).append((path, manifest))
    for name, libraries in newest.items():
        own = [
            pair
            for pair in libraries
            if (pair[1].torch, pair[1].torch_git) == (torch.version, torch.git)
        ]
        path, manifest = min(own or libraries, key=lambda pair: pair[1].backend == "cpu")
        if own:
            visible = gpus.from_driver(manifest.backend, settings) if manifest.archs else []
            mismatches = skew.against_library(torch, elf.read_library(path))
            mismatches += skew.against_gpus(path.name, manifest.archs, visible)
        else:
            cause = f"{path.name} was built for torch {manifest.torch}, not this {torch.version}."
            mismatches = [
                skew.Mismatch(Finding(Code.UNDEFINED_SYMBOL, cause, f"Run `{PROGRAM} build.full`."))
            ]
        yield _check(f"library:{name}", mismatches, f"{path.name} was built for this torch")
