"""The one place that chooses a device, and runs a program on it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from kernelwright import process
from kernelwright.backends import BACKENDS, Backend
from kernelwright.builder.target import Target
from kernelwright.checks import Artifact
from kernelwright.machine import gpus
from kernelwright.machine.torch import Torch
from kernelwright.process import Environment
from kernelwright.results import Result

if TYPE_CHECKING:
    from kernelwright.workflow.run import Run

LIBRARY_VARIABLE = "KERNELWRIGHT_LIBRARY"


@dataclass(frozen=True)
class Device:
    # What torch calls it: `cpu`, or `cuda` for any GPU.
    torch_name: str
    description: str
    # The variables that make a program use this device and no other.
    env: Environment = field(default_factory=dict)

    def run(
        self,
        argv: Sequence[object],
        *,
        limit: float,
        cwd: Path | None = None,
        env: Environment | None = None,
        log: Path | None = None,
    ) -> Result:
        variables = {**(env or {}), **self.env, "KERNELWRIGHT_DEVICE": self.torch_name}
        return process.run(argv, limit=limit, cwd=cwd, env=variables, log=log)


@dataclass(frozen=True)
class NoDevice:
    reason: str


HOST = Device("cpu", "the CPU")


def find_device(
    run: Run, backend: Backend, torch: Torch | None, archs: Sequence[str] = (), cross: bool = False
) -> Device | NoDevice:
    """The selected device of a backend. `archs` and `cross` describe the code that it must run."""
    if not backend.is_gpu:
        return HOST
    if cross and torch:
        return NoDevice(f"a cross build, which {torch.title} cannot load")
    usable = gpus.usable_gpus(backend, torch, run.limits.probe)
    if not usable:
        return NoDevice(f"no usable {backend.vendor} GPU")
    chosen = gpus.select(usable, run.settings.selection)
    for gpu in chosen:
        if archs and not gpus.runs_on(archs, gpu.arch):
            return NoDevice(f"built for {', '.join(archs)}, but the GPU is a {gpu.arch}")
    names = ", ".join(f"{gpu.name} ({gpu.arch})" for gpu in chosen)
    return Device("cuda", names, gpus.environment_for(chosen))


def device_for_target(run: Run, target: Target) -> Device | NoDevice:
    return find_device(run, target.backend, target.torch, target.archs, target.cross)


def device_for_library(run: Run, library: Artifact) -> Device | NoDevice:
    return find_device(run, BACKENDS[library.backend], run.torch(), library.archs, library.cross)
