"""Which GPUs a stage may run code on, and why there are none."""

from __future__ import annotations

from dataclasses import dataclass

from kernelwright.builder.target import Target
from kernelwright.checks import Code, Finding
from kernelwright.diagnose import environment
from kernelwright.machine import gpus, kfd
from kernelwright.machine.gpus import Gpu
from kernelwright.machine.system import system_path
from kernelwright.machine.torch import Torch
from kernelwright.process import Environment
from kernelwright.settings import Settings

VENDORS = {"rocm": "AMD", "cuda": "NVIDIA"}


@dataclass(frozen=True)
class Placement:
    """Where a target's code can run: `device` is cpu or cuda, as torch says, or else empty."""

    device: str
    env: Environment
    # The GPUs' names, or why the code cannot run.
    description: str


def usable_gpus(backend: str, torch: Torch | None, settings: Settings) -> list[Gpu]:
    """The backend's visible GPUs; with a torch, only those that it can use."""
    if torch and torch.backend != backend:
        return []
    found = gpus.from_driver(backend, settings)
    # WSL has no KFD, and a container may hide its topology.
    hidden = backend == "rocm" and not kfd.nodes()
    if torch and hidden and any(system_path(f"/dev/{name}").exists() for name in ("dxg", "kfd")):
        found = gpus.from_torch(torch, settings) or []
    return gpus.supported(found, torch) if torch else found


def place(target: Target, settings: Settings) -> Placement:
    if target.backend == "cpu":
        return Placement("cpu", {}, "the CPU")
    if target.cross and target.torch:
        return Placement("", {}, f"a cross build, which {target.torch.title} cannot load")
    usable = usable_gpus(target.backend, target.torch, settings)
    if not usable:
        return Placement("", {}, f"no usable {VENDORS[target.backend]} GPU")
    chosen = gpus.select(usable, settings.selection)
    if other := next((gpu for gpu in chosen if not gpus.runs_on(target.archs, gpu.arch)), None):
        return Placement("", {}, f"built for {target.title}, and the GPU is a {other.arch}")
    names = ", ".join(f"{gpu.name} ({gpu.arch})" for gpu in chosen)
    return Placement("cuda", gpus.environment_for(chosen), names)


def unusable_amd_gpu(torch: Torch | None, settings: Settings) -> list[Finding]:
    """Why an AMD GPU that is present cannot be used; nothing if it can, or there is none."""
    present = kfd.nodes()
    if not present:
        return []
    findings = [
        *environment.access_findings(kfd.closed_devices()),
        *environment.override_findings(present),
    ]
    if findings or usable_gpus("rocm", torch, settings):
        return findings
    archs = ", ".join(dict.fromkeys(node.arch for node in present))
    if torch and torch.backend != "rocm":
        cause = f"An AMD GPU ({archs}) is present, but {torch.title} cannot use it."
        fix = "Install torch from a ROCm index of https://download.pytorch.org/whl/."
        return [Finding(Code.WRONG_TORCH, cause, fix)]
    if torch and gpus.from_driver("rocm", settings):
        cause = f"{torch.title} holds no code for {archs}, only for {', '.join(torch.archs)}."
        return [Finding(Code.ARCH_MISSING, cause, "Install a torch that was built for this GPU.")]
    return environment.visibility_findings(kfd.usable_nodes())
