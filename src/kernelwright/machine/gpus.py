"""A GPU, the code that runs on it, and the choice among several."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from kernelwright.base.checks import Code, Finding
from kernelwright.base.errors import Failure
from kernelwright.knowledge.backends import Backend
from kernelwright.knowledge.gpu_targets import runs_generic
from kernelwright.machine import visibility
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


def runs_on(archs: Sequence[str], gpu_arch: str) -> bool:
    """Whether code built for `archs` runs on the GPU."""
    return any(_covers(arch.partition(":")[0], gpu_arch) for arch in archs)


def not_run(archs: Sequence[str], gpu_archs: Sequence[str]) -> tuple[str, ...]:
    """The targets among `archs` whose code none of these GPUs would choose."""

    def closeness(arch: str) -> tuple[object, ...]:
        is_portable = arch.startswith(("compute_", "amdgcnspirv"))
        # Of NVIDIA's targets that fit a GPU, the latest is the closest.
        numbers = [int(number) for number in re.findall(r"\d+", arch)]
        return (not is_portable, "generic" not in arch, "xnack+" not in arch, numbers, arch)

    ranked = sorted(archs, key=closeness)
    chosen = {gpu: arch for gpu in gpu_archs for arch in ranked if runs_on([arch], gpu)}
    return tuple(arch for arch in archs if arch not in chosen.values())


def supported(gpus: Sequence[Gpu], torch: Torch) -> list[Gpu]:
    own = [gpu for gpu in gpus if gpu.backend is torch.backend]
    return [gpu for gpu in own if not torch.archs or runs_on(torch.installed_archs, gpu.arch)]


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
    if arch.endswith("-generic"):
        return runs_generic(gpu_arch, arch)
    return arch in (gpu_arch, "amdgcnspirv")
