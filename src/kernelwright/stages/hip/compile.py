"""hip.compile: builds a kernel without torch, to test the device compiler alone."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import replace

from kernelwright.backends import ROCM, Backend
from kernelwright.binary import elf
from kernelwright.builder.plan import prepare_build
from kernelwright.checks import Check, skip_for_hardware
from kernelwright.project.model import Extension
from kernelwright.registry.declare import stage
from kernelwright.registry.options import PROBE
from kernelwright.workflow import auto
from kernelwright.workflow.compile import Job, build_library
from kernelwright.workflow.devices import NoDevice, device_for_target
from kernelwright.workflow.failed_commands import run_failure
from kernelwright.workflow.probes import bare_python, probe_extension
from kernelwright.workflow.run import Run
from kernelwright.workflow.targets import target_for, target_warnings
from kernelwright.workflow.verify import symbols_check, targets_check


@stage("hip.compile", options=PROBE, part_of=("doctor", "matrix"), order=40, gpu_only=True)
def compile_probe(run: Run) -> Iterator[Check]:
    """Compile, link and run a kernel without torch."""
    backend = auto.probe_backend(run)
    if not backend.is_gpu:
        yield skip_for_hardware("hip.compile", "the cpu backend has no device compiler")
        return
    target = target_for(run, backend)
    yield from target_warnings(run, target)
    job = Job("hip.compile", _probe(backend), replace(target, torch=None), backend.name)
    with prepare_build(job.extension, job.target, run.build_options) as plan:
        artifact = yield from build_library(job, plan)
        if artifact is None:
            return
        yield targets_check(job, artifact)
        library = elf.read_library(artifact.path)
        yield symbols_check(job.id("symbols"), job.target, library, run.limits.probe)
        device = device_for_target(run, job.target)
        if isinstance(device, NoDevice):
            yield skip_for_hardware(job.id("run"), f"compiled, not run: {device.reason}")
            return
        search = [*map(str, target.toolchain.library_dirs), os.environ.get("LD_LIBRARY_PATH", "")]
        result = device.run(
            bare_python(target.toolchain, "run_probe", artifact.path),
            limit=run.limits.probe,
            env={"LD_LIBRARY_PATH": ":".join(filter(None, search))},
            log=plan.folder / "logs/run.log",
        )
    summary = f"ran on {device.description}, and its sums are right"
    yield Check(job.id("run"), "pass", summary) if result.ok else run_failure(job.id("run"), result)


def _probe(backend: Backend) -> Extension:
    if backend is ROCM:
        with_blas = probe_extension("probe", ["add.cu", "blaslt.cu"])
        return replace(with_blas, link_flags=("-lhipblaslt",), uses_torch=False)
    return replace(probe_extension("probe", ["add.cu"]), uses_torch=False)
