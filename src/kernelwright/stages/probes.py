"""hip.compile and ext.smoke: small programs of the tool's own, which clear or blame the machine."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kernelwright import process
from kernelwright.binary import elf
from kernelwright.builder import folders, torch_loader
from kernelwright.builder.execute import execute
from kernelwright.builder.plan import folder_for, planned
from kernelwright.builder.target import Target
from kernelwright.checks import Check
from kernelwright.files import read_text, without_shell_characters, write_if_changed
from kernelwright.machine.torch import find_torch, torch_if_usable
from kernelwright.progress import Progress, Update
from kernelwright.project.model import Extension, Source
from kernelwright.settings import Settings
from kernelwright.stages.compiling import build_library, step_check
from kernelwright.stages.loader import failed_load
from kernelwright.stages.outcomes import guarded, lacking_hardware
from kernelwright.stages.placement import place
from kernelwright.stages.targets import (
    Job,
    configured_target,
    probe_backend,
    reservations,
    target_for,
)
from kernelwright.stages.verify import run_failure, symbols_check, targets_check
from kernelwright.toolchain.model import Toolchain

_PACKAGE = Path(__file__).parent.parent
# Inside the package when it came from a wheel, and at the top of a checkout.
KERNELS = (
    _PACKAGE / "kernels" if (_PACKAGE / "kernels").is_dir() else _PACKAGE.parents[1] / "kernels"
)


@dataclass(frozen=True)
class _Probe:
    name: str
    files: tuple[str, ...]
    function: str = "load"
    is_python_module: bool = False
    # What it adds to x + y.
    extra: int = 0


_CPU_PROBE = _Probe("cpu", ("torch_cpu.cpp",))
_DEVICE_PROBES = (
    _Probe("add", ("torch_add.cu",), is_python_module=True),
    _Probe("minimal", ("torch_minimal.cpp", "torch_minimal.cu"), "load_inline", extra=1),
)


def probe_extension(name: str, files: Sequence[str]) -> Extension:
    return Extension(
        f"kernelwright_{name}", KERNELS, tuple(Source(KERNELS / file) for file in files)
    )


def bare_python(toolchain: Toolchain, program: str, request: object) -> list[str]:
    """A child without torch, started so that it can load the toolchain's own libraries."""
    return [
        *toolchain.loader,
        *process.child_command(Path(sys.executable).resolve(), program, request),
    ]


def hip_compile(settings: Settings, progress: Progress) -> Iterator[Check]:
    """A kernel without torch: compiled, linked, inspected, and run where there is a GPU."""
    torch = torch_if_usable(settings)
    backend = probe_backend(settings, torch)
    if backend == "cpu":
        yield lacking_hardware("hip.compile", "the cpu backend has no device compiler")
        return
    target = configured_target(backend, settings, torch)
    yield from reservations("hip.compile", target, settings)
    target = replace(target, torch=None)
    extension = replace(
        probe_extension("probe", ["add.cu", "blaslt.cu"] if backend == "rocm" else ["add.cu"]),
        link_flags=("-lhipblaslt",) if backend == "rocm" else (),
        uses_torch=False,
    )
    job = Job("hip.compile", extension, target, backend)
    with planned(extension, target, settings, progress) as plan:
        artifact = yield from build_library(job, plan, settings, progress)
        if artifact is None:
            return
        yield targets_check(job, artifact)
        yield symbols_check(job.id("symbols"), target, elf.read_library(artifact.path), settings)
        placement = place(target, settings)
        if not placement.device:
            yield lacking_hardware(job.id("run"), f"compiled, not run: {placement.description}")
            return
        search = [*map(str, target.toolchain.library_dirs), os.environ.get("LD_LIBRARY_PATH", "")]
        result = process.run(
            bare_python(target.toolchain, "run_probe", artifact.path),
            limit=settings.probe_limit,
            env={**placement.env, "LD_LIBRARY_PATH": ":".join(filter(None, search))},
            log=plan.folder / "logs/run.log",
        )
    summary = f"ran on {placement.description}, and its sums are right"
    yield Check(job.id("run"), "pass", summary) if result.ok else run_failure(job.id("run"), result)


def ext_smoke(settings: Settings, progress: Progress) -> Iterator[Check]:
    """Small extensions through torch's own `load` and `load_inline`."""
    torch = find_torch(settings)
    cpu = target_for("cpu", settings, torch)
    yield from guarded("ext.smoke:cpu", _load_probe(_CPU_PROBE, cpu, settings, progress))
    backend = probe_backend(settings, torch)
    if backend == "cpu":
        return
    target = configured_target(backend, settings, torch)
    if target.cross:
        yield from _cross_build_probes(target, settings, progress)
        return
    for probe in _DEVICE_PROBES:
        yield from guarded(
            f"ext.smoke:{probe.name}", _load_probe(probe, target, settings, progress)
        )


def _load_probe(
    probe: _Probe, target: Target, settings: Settings, progress: Progress
) -> Iterator[Check]:
    check_id, extension = f"ext.smoke:{probe.name}", probe_extension(probe.name, probe.files)
    placement = place(target, settings)
    texts = [read_text(source.path) for source in extension.sources]
    folder = folder_for(extension, target, settings)
    with folders.occupied(folder, settings.root, 2 * settings.compile_limit, progress):
        progress(Update(doing=f"torch's {probe.function} of the {probe.name} probe"))
        if probe.function == "load_inline":
            sources = {
                "cpp_sources": texts[0],
                "cuda_sources": texts[1],
                "no_implicit_headers": True,
            }
        else:
            # A copy, since torch's hipify writes beside the source.
            write_if_changed(folder / probe.files[0], texts[0])
            sources = {"sources": str(without_shell_characters(folder) / probe.files[0])}
        request = {
            "function": probe.function,
            "arguments": {
                "name": extension.name,
                "is_python_module": probe.is_python_module,
                **sources,
            },
            "device": placement.device,
            "extra": probe.extra,
        }
        result = torch_loader.run_loader(request, folder, target, settings, placement.env)
    built = f"built by torch's {probe.function}"
    if not result.ok:
        yield failed_load(check_id, result, extension, rocm=target.backend == "rocm")
    elif placement.device:
        yield Check(check_id, "pass", f"{built}; right on {placement.description}", log=result.log)
    else:
        yield Check(check_id, "pass", built, log=result.log)
        yield lacking_hardware(f"{check_id}:run", f"compiled, not run: {placement.description}")


def _cross_build_probes(target: Target, settings: Settings, progress: Progress) -> Iterator[Check]:
    # One plan for both, so that their files compile side by side.
    extension = probe_extension("cross", [file for probe in _DEVICE_PROBES for file in probe.files])
    with planned(extension, target, settings, progress) as plan:
        compiled = execute(plan, plan.compiles, settings, progress)
        for probe in _DEVICE_PROBES:
            check_id = f"ext.smoke:{probe.name}"
            own = [outcome for outcome in compiled if outcome.step.label in probe.files]
            if not any(outcome.failed for outcome in own):
                own += execute(plan, [plan.link_step([o.step for o in own])], settings, progress)
            if failed := [outcome for outcome in own if outcome.failed]:
                yield step_check(check_id, plan, failed[0])
                continue
            summary = f"cross-built for {target.title}, since this torch's loader cannot do that"
            yield Check(check_id, "pass", summary, seconds=sum(outcome.seconds for outcome in own))
            yield lacking_hardware(f"{check_id}:run", "compiled, not run: a cross build")
