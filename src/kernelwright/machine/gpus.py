"""The visible GPUs, and the choice among them. GPU state is never cached."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernelwright import process
from kernelwright.backends import CUDA, ROCM, Backend
from kernelwright.checks import Code, Finding
from kernelwright.errors import Failure
from kernelwright.machine import kfd, visibility
from kernelwright.machine.system import system_path
from kernelwright.machine.torch import Torch


@dataclass(frozen=True)
class Gpu:
    backend: Backend
    arch: str
    name: str
    # What selects it in HIP_VISIBLE_DEVICES or CUDA_VISIBLE_DEVICES.
    entry: str

    @property
    def record(self) -> dict[str, Any]:
        return {**vars(self), "backend": self.backend.name}


@dataclass(frozen=True)
class Selection:
    """Which of the usable GPUs run code."""

    family: str = ""
    query: str = "all"
    policy: str = "single"
    offset: int = 0


def from_driver(backend: Backend, limit: float) -> list[Gpu]:
    """The visible GPUs of one vendor, found without the seconds that importing torch takes."""
    if backend is ROCM:
        visible = visibility.visible_nodes(kfd.usable_nodes(), os.environ)
        return [
            Gpu(ROCM, _overridden_arch() or node.arch, node.uuid or "AMD GPU", str(index))
            for index, node in visible
        ]
    if backend is CUDA and _has_device_file("nvidiactl", "dxg"):
        return _ask(Path(sys.executable), "driver", backend, limit) or []
    return []


def from_torch(torch: Torch, limit: float) -> list[Gpu] | None:
    """The GPUs that torch sees, or None if it cannot say."""
    return _ask(torch.python, "torch", torch.backend, limit) if torch.backend.is_gpu else None


def usable_gpus(backend: Backend, torch: Torch | None, limit: float) -> list[Gpu]:
    """The backend's visible GPUs. Given a torch, only those that it can use."""
    if torch is None:
        return from_driver(backend, limit)
    if torch.backend is not backend:
        return []
    # WSL has no KFD, and a container may hide its topology. Only torch can list the GPUs then.
    if backend is ROCM and not kfd.nodes() and _has_device_file("dxg", "kfd"):
        return supported(from_torch(torch, limit) or [], torch)
    return supported(from_driver(backend, limit), torch)


def runs_on(archs: Sequence[str], gpu_arch: str) -> bool:
    """Whether code built for `archs` runs on the GPU."""
    return any(_covers(arch.partition(":")[0], gpu_arch) for arch in archs)


def supported(gpus: Sequence[Gpu], torch: Torch) -> list[Gpu]:
    own = [gpu for gpu in gpus if gpu.backend is torch.backend]
    return [gpu for gpu in own if not torch.archs or runs_on(torch.archs, gpu.arch)]


def in_family(arch: str, family: str) -> bool:
    """`gfx942` and `gfx950-dcgpu` match exactly; the X of `gfx94X` stands for one digit."""
    name = family.partition("-")[0].lower()
    return not name or arch == name or (name.endswith("x") and arch[:-1] == name[:-1])


def select(gpus: Sequence[Gpu], selection: Selection) -> list[Gpu]:
    by_arch: dict[str, list[Gpu]] = {}
    for gpu in gpus:
        if in_family(gpu.arch, selection.family):
            by_arch.setdefault(gpu.arch, []).append(gpu)
    per_arch = 1 if selection.query == "unique" else None
    candidates = [gpu for group in by_arch.values() for gpu in group[:per_arch]]
    if not candidates:
        present = ", ".join(dict.fromkeys(gpu.arch for gpu in gpus))
        cause = f"No usable GPU is in the family {selection.family}. Usable GPUs: {present}."
        raise Failure(Finding(Code.GPU_SELECTION, cause, "Change or drop --family."))
    if selection.policy == "all":
        return candidates
    if selection.offset >= len(candidates):
        cause = f"--offset {selection.offset} is past the last of {len(candidates)} candidate GPUs."
        raise Failure(Finding(Code.GPU_SELECTION, cause, f"Choose 0 to {len(candidates) - 1}."))
    return [candidates[selection.offset]]


def environment_for(chosen: Sequence[Gpu]) -> dict[str, str | None]:
    return visibility.restricted_to(chosen[0].backend, [gpu.entry for gpu in chosen])


def _covers(arch: str, gpu_arch: str) -> bool:
    built = re.fullmatch(r"(sm|compute)_(\d+)([af]?)", arch)
    if built and gpu_arch.startswith("sm_"):
        number, present = int(built[2]), int(gpu_arch[3:])
        if built[3] == "a":
            return number == present
        portable = built[1] == "compute" and not built[3]
        return number <= present and (portable or number // 10 == present // 10)
    if generic := re.fullmatch(r"gfx(\d+)(?:-(\d))?-generic", arch):
        if arch == "gfx9-4-generic":
            return gpu_arch in ("gfx942", "gfx950")
        if arch == "gfx9-generic":
            return gpu_arch.startswith("gfx90") and gpu_arch not in ("gfx908", "gfx90a")
        return gpu_arch.startswith(f"gfx{generic[1]}{generic[2] or ''}")
    return arch in (gpu_arch, "amdgcnspirv")


def _overridden_arch() -> str | None:
    version = re.fullmatch(r"(\d+)\.(\d+)\.(\d+)", os.environ.get("HSA_OVERRIDE_GFX_VERSION", ""))
    return version and f"gfx{int(version[1])}{int(version[2]):x}{int(version[3]):x}"


def _has_device_file(*names: str) -> bool:
    return any(system_path(f"/dev/{name}").exists() for name in names)


def _ask(python: Path, source: str, backend: Backend, limit: float) -> list[Gpu] | None:
    command = process.child_command(python, "gpu_list", source)
    result = process.run(command, limit=limit, env={visibility.ORDINAL: None})
    if result.timed_out:
        fix = "The GPU driver may be stuck: look at `dmesg`, and at `amd-smi` or `nvidia-smi`."
        raise Failure.of(result, Code.TIMEOUT, "Listing the GPUs", fix)
    for listed in process.answers(result):
        entries = [gpu.entry for gpu in from_driver(ROCM, limit)] if backend is ROCM else []
        if len(entries) != len(listed):
            entries = visibility.entries(backend, len(listed), os.environ)
        pairs = zip(listed, entries, strict=False)
        return [Gpu(backend, gpu["arch"], gpu["name"], entry) for gpu, entry in pairs]
    return None
