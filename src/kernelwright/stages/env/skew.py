"""env.skew: compares the versions that must agree, before they cause a confusing failure."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from kernelwright.backends import BACKENDS, Backend
from kernelwright.binary import elf
from kernelwright.builder.manifest import Manifest, built_libraries
from kernelwright.checks import Check, Code, Finding, skip_for_hardware
from kernelwright.diagnose import skew
from kernelwright.errors import NoProject, UsageError
from kernelwright.program import PROGRAM
from kernelwright.registry.declare import stage
from kernelwright.registry.options import SKEW, TOOLCHAIN, Option
from kernelwright.versions import dotted
from kernelwright.workflow import auto
from kernelwright.workflow.jobs import compile_flags
from kernelwright.workflow.outcomes import catch_failures, mismatch_check
from kernelwright.workflow.run import Run
from kernelwright.workflow.targets import other_version_findings

_EXPECT = Option(
    "expect_torch", str, "The torch that should be installed, such as 2.10 or 2.10+rocm7.0."
)


@stage("env.skew", options=(_EXPECT, *TOOLCHAIN, *SKEW), part_of="doctor", order=30)
def check_skew(run: Run, expect_torch: str | None = None) -> Iterator[Check]:
    """Compare the versions that must agree."""
    pattern = r"\d{1,4}\.\d{1,4}[\w.]*(\+[\w.]+)?"
    if expect_torch is not None and not re.fullmatch(pattern, expect_torch):
        raise UsageError(f"--expect-torch must be like 2.10 or 2.10+rocm7.0, not '{expect_torch}'.")
    torch, backend = run.torch(), auto.probe_backend(run)
    check = partial(_check, allowed=run.settings.allow_version_mismatch)

    data = {"torch": torch.version, "hip": torch.hip, "rocm": torch.rocm, "cuda": torch.cuda}
    yield replace(
        check("torch", skew.against_expected(torch, expect_torch), torch.title), data=data
    )
    if backend.is_gpu:
        yield from catch_failures("env.skew:toolkit", _toolkit(run, backend, check))
    abi = f"the build uses torch's {'C++11' if torch.cxx11_abi else 'pre-C++11'} ABI"
    yield check("abi", skew.against_flags(torch, _flags(run, backend)), abi)
    if visible := run.survey().visible(torch.backend):
        mismatches = skew.against_torch_code(torch, visible)
        yield check("gpu", mismatches, "torch has code for the GPU")
    else:
        yield skip_for_hardware("env.skew:gpu", "there is no GPU to compare torch with")
    # With --expect-torch, and in doctor, skip the built libraries: the next build replaces them.
    if expect_torch is None and not run.will_build:
        yield from catch_failures("env.skew:library", _libraries(run, check))
    yield check("runtime", skew.among_runtimes(torch), "torch loads at most one HIP runtime")
    if folder := run.settings.pytorch_dir:
        agree = f"the sources and the wheel are both version {dotted(torch.release)}"
        yield check("source", skew.against_sources(torch, folder), agree)


def _check(name: str, mismatches: Sequence[skew.Mismatch], summary: str, *, allowed: bool) -> Check:
    return mismatch_check(f"env.skew:{name}", mismatches, summary, allowed=allowed)


def _flags(run: Run, backend: Backend) -> list[str]:
    try:
        return compile_flags(run.read_project(backend).extensions)
    except NoProject:
        return compile_flags(())


def _toolkit(run: Run, backend: Backend, check: Callable[..., Check]) -> Iterator[Check]:
    torch, toolchain = run.torch(), run.toolchain(backend)
    mismatches = skew.against_toolchain(torch, toolchain)
    for finding in other_version_findings(toolchain, run.settings.rocm):
        mismatches.append(skew.Mismatch(finding, fatal=False))
    native = torch.backend is backend
    summary = f"{toolchain.title} {'matches torch' if native else 'is used for a cross build'}"
    data = {"toolchain": toolchain.title, "cross": not native}
    yield replace(check("toolkit", mismatches, summary), data=data)


def _libraries(run: Run, check: Callable[..., Check]) -> Iterator[Check]:
    torch = run.torch()
    newest: dict[str, list[tuple[Path, Manifest]]] = {}
    for path, manifest in built_libraries(run.build_dir, run.root):
        if not manifest.cross:
            newest.setdefault(manifest.name, []).append((path, manifest))
    for name, libraries in newest.items():
        own = [
            pair
            for pair in libraries
            if (pair[1].torch, pair[1].torch_git) == (torch.version, torch.git)
        ]
        path, manifest = min(
            own or libraries, key=lambda pair: not BACKENDS[pair[1].backend].is_gpu
        )
        if own:
            visible = run.survey().visible(BACKENDS[manifest.backend]) if manifest.archs else []
            mismatches = skew.against_library(torch, elf.read_library(path))
            mismatches += skew.against_gpus(path.name, manifest.archs, visible)
        else:
            cause = f"{path.name} was built for torch {manifest.torch}, not this {torch.version}."
            mismatches = [
                skew.Mismatch(Finding(Code.UNDEFINED_SYMBOL, cause, f"Run `{PROGRAM} build.full`."))
            ]
        yield check(f"library:{name}", mismatches, f"{path.name} was built for this torch")
