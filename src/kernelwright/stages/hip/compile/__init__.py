"""hip.compile: builds a kernel without torch, to test the device compiler alone."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from kernelwright.base import process
from kernelwright.base.checks import Check, skip_for_hardware
from kernelwright.building.compile import Job, build_library
from kernelwright.building.probes import bare_python, probe_extension
from kernelwright.building.targets import target_for, target_warnings
from kernelwright.context import auto
from kernelwright.context.model import Context
from kernelwright.devices.choose import NoDevice, device_for_target
from kernelwright.devices.run_checks import run_check
from kernelwright.devices.verify import static_checks
from kernelwright.knowledge.backends import ROCM, Backend
from kernelwright.project.model import Extension
from kernelwright.registry.declare import stage
from kernelwright.registry.options import EMULATE, PROBE

_RUN_PROBE = Path(__file__).with_name("child") / "run_probe.py"


@stage(
    "hip.compile", options=(*PROBE, EMULATE), part_of=("doctor", "matrix"), order=40, gpu_only=True
)
def compile_probe(context: Context) -> Iterator[Check]:
    """Compile, link and run a kernel without torch."""
    backend = auto.probe_backend(context)
    if not backend.is_gpu:
        yield skip_for_hardware("hip.compile", "the cpu backend has no device compiler")
        return
    target = target_for(context, backend)
    yield from target_warnings(context, target)
    job = Job(context, _probe(backend), replace(target, torch=None), backend.name)
    with job.planned() as plan:
        if artifact := (yield from build_library(job, plan)):
            yield from static_checks(job, artifact)
            yield _run_probe(job, artifact.path)


def _run_probe(job: Job, library: Path) -> Check:
    toolchain, device = job.target.toolchain, device_for_target(job.context, job.target, [library])
    if isinstance(device, NoDevice):
        return device.check(job.id("run"))
    if device.emulator:
        # The emulator's libraries replace the toolchain's, and need none of its folders.
        command, env = process.child_command(sys.executable, _RUN_PROBE, library), {}
    else:
        search = [*map(str, toolchain.library_dirs), os.environ.get("LD_LIBRARY_PATH", "")]
        command = bare_python(toolchain, _RUN_PROBE, library)
        env = {"LD_LIBRARY_PATH": ":".join(filter(None, search))}
    result = device.run(
        command, limit=job.context.limits.probe, env=env, log=job.folder / "logs/run.log"
    )
    return run_check(job.id("run"), result, f"ran on {device.description}, and its sums are right")


def _probe(backend: Backend) -> Extension:
    if backend is ROCM:
        with_blas = probe_extension("probe", ["add.cu", "blaslt.cu"])
        return replace(with_blas, link_flags=("-lhipblaslt",), uses_torch=False)
    return replace(probe_extension("probe", ["add.cu"]), uses_torch=False)
