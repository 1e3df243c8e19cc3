"""env.skew: compares the versions that must agree, before they cause a confusing failure."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from kernelwright.base.checks import Check, Code, Finding, problem, skip_for_hardware
from kernelwright.base.errors import NoProject, UsageError
from kernelwright.base.program import PROGRAM
from kernelwright.base.versions import dotted
from kernelwright.binary import elf
from kernelwright.builder.manifest import Manifest, built_libraries
from kernelwright.building.jobs import compile_flags
from kernelwright.building.targets import other_version_findings
from kernelwright.context import auto
from kernelwright.context.model import Context
from kernelwright.context.outcomes import catch_failures, mismatch_check
from kernelwright.context.projects import python_only_project, read_project
from kernelwright.diagnose import skew
from kernelwright.knowledge.backends import BACKENDS, CPU, Backend
from kernelwright.knowledge.triton_releases import pinned_triton
from kernelwright.machine.triton import read_triton
from kernelwright.project.python_kernels import Compiler
from kernelwright.registry.declare import stage
from kernelwright.registry.options import SKEW, TOOLCHAIN, Option

_EXPECT = Option(
    "expect_torch", str, "The torch that should be installed, such as 2.10 or 2.10+rocm7.0."
)


@stage("env.skew", options=(_EXPECT, *TOOLCHAIN, *SKEW), part_of="doctor", order=30)
def check_skew(context: Context, expect_torch: str | None = None) -> Iterator[Check]:
    """Compare the versions that must agree."""
    pattern = r"\d{1,4}\.\d{1,4}[\w.]*(\+[\w.]+)?"
    if expect_torch is not None and not re.fullmatch(pattern, expect_torch):
        raise UsageError(f"--expect-torch must be like 2.10 or 2.10+rocm7.0, not '{expect_torch}'.")
    torch, backend = context.torch(), auto.probe_backend(context)

    def check(name: str, mismatches: Sequence[skew.Mismatch], summary: str) -> Check:
        allowed = context.settings.allow_version_mismatch
        return mismatch_check(f"env.skew:{name}", mismatches, summary, allowed=allowed)

    data = {"torch": torch.version, "hip": torch.hip, "rocm": torch.rocm, "cuda": torch.cuda}
    yield replace(
        check("torch", skew.against_expected(torch, expect_torch), torch.title), data=data
    )
    if backend.is_gpu:
        yield from catch_failures("env.skew:toolkit", _toolkit(context, backend, check))
    if backend.is_gpu and context.python_kernels.need_triton:
        yield _triton(context, backend, check)
    abi = f"the build uses torch's {'C++11' if torch.cxx11_abi else 'pre-C++11'} ABI"
    yield check("abi", skew.against_flags(torch, _flags(context, backend)), abi)
    if visible := context.survey().visible(torch.backend):
        mismatches = skew.against_torch_code(torch, visible)
        yield check("gpu", mismatches, "torch has code for the GPU")
    else:
        yield skip_for_hardware("env.skew:gpu", "there is no GPU to compare torch with")
    # With --expect-torch, and in doctor, skip the built libraries: the next build replaces them.
    if expect_torch is None and not context.will_build:
        yield from catch_failures("env.skew:library", _libraries(context, check))
    yield check("runtime", skew.among_runtimes(torch), "torch loads at most one HIP runtime")
    if folder := context.settings.pytorch_dir:
        agree = f"the sources and the wheel are both version {dotted(torch.release)}"
        yield check("source", skew.against_sources(torch, folder), agree)


def _flags(context: Context, backend: Backend) -> list[str]:
    try:
        return compile_flags(read_project(context, backend).extensions)
    except NoProject:
        return compile_flags(())


def _toolkit(context: Context, backend: Backend, check: Callable[..., Check]) -> Iterator[Check]:
    torch, toolchain = context.torch(), context.toolchain(backend)
    mismatches = skew.against_toolchain(torch, toolchain)
    for finding in other_version_findings(toolchain, context.settings.rocm):
        mismatches.append(skew.Mismatch(finding, fatal=False))
    native = torch.backend is backend
    summary = f"{toolchain.title} {'matches torch' if native else 'is used for a cross build'}"
    data = {"toolchain": toolchain.title, "cross": not native}
    yield replace(check("toolkit", mismatches, summary), data=data)


def _triton(context: Context, backend: Backend, check: Callable[..., Check]) -> Check:
    # Imported here, since every task imports this module.
    from kernelwright.building.triton_failures import no_triton

    torch = context.torch()
    if torch.triton_file is None:
        missing = problem("env.skew:triton", [no_triton(context)], "warn")
        if python_only_project(context, backend):
            return missing
        # An extension is built without it, so --strict has no reason to fail.
        return replace(missing, status="skip", skip_reason="not-applicable")
    triton = read_triton(Path(torch.triton_file))
    uses_inductor = context.python_kernels.uses(Compiler.INDUCTOR)
    mismatches = skew.against_triton(torch, triton, uses_inductor=uses_inductor)
    pin = pinned_triton(torch.version)
    summary = f"Triton {triton.version}" + (f"; this torch pins {pin}" if pin else "")
    return replace(check("triton", mismatches, summary), data={"triton": triton.version})


def _libraries(context: Context, check: Callable[..., Check]) -> Iterator[Check]:
    torch = context.torch()
    newest: dict[str, list[tuple[Path, Manifest]]] = {}
    for path, manifest in built_libraries(context.build_dir, context.root):
        if not manifest.cross:
            newest.setdefault(manifest.name, []).append((path, manifest))
    for name, libraries in newest.items():
        own = [(p, m) for p, m in libraries if (m.torch, m.torch_git) == (torch.version, torch.git)]
        path, manifest = min(own or libraries, key=lambda pair: pair[1].backend == CPU.name)
        if own:
            visible = context.survey().visible(BACKENDS[manifest.backend]) if manifest.archs else []
            mismatches = skew.against_library(torch, elf.read_library(path))
            mismatches += skew.against_gpus(path.name, manifest.archs, visible)
        else:
            cause = f"{path.name} was built for torch {manifest.torch}, not this {torch.version}."
            fix = f"Run `{PROGRAM} build.full`."
            mismatches = [skew.Mismatch(Finding(Code.UNDEFINED_SYMBOL, cause, fix))]
        yield check(f"library:{name}", mismatches, f"{path.name} was built for this torch")
