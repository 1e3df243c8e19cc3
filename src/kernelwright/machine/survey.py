"""A survey: the GPUs of the machine that runs GPU code. Each task takes a new one."""

from __future__ import annotations

import os
import re
import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from kernelwright.base import process
from kernelwright.base.checks import Code
from kernelwright.base.errors import Failure
from kernelwright.base.results import Result
from kernelwright.base.typed_json import convert
from kernelwright.knowledge import gpu_targets
from kernelwright.knowledge.backends import CUDA, ROCM, Backend
from kernelwright.machine import amd_models, gpus, kfd, visibility
from kernelwright.machine.gpus import Gpu
from kernelwright.machine.system import system_path
from kernelwright.machine.torch import Torch

_GPU_LIST = Path(__file__).with_name("child") / "gpu_list.py"
# Each GPU's `name` and `arch`. None if the program that lists them could not say.
Listing = list[dict[str, str]] | None
_LISTERS = ("torch", "nvidia", "rocminfo")
_VARIABLES = re.compile(rf"\w+_VISIBLE_DEVICES|{visibility.ORDINAL}|{amd_models.OVERRIDE}(_\d+)?")


@dataclass(frozen=True)
class GpuSurvey:
    topology: kfd.Topology
    # That machine's variables that hide GPUs or override their targets.
    variables: Mapping[str, str]
    # WSL has no KFD, and a container may hide its topology. Only a program can list the GPUs then.
    has_hidden_topology: bool
    torch: Torch | None
    # Lists the GPUs through torch, NVIDIA's driver or rocminfo. That takes seconds, so it is lazy.
    list_with: Callable[[str], Listing]

    def visible(self, backend: Backend) -> list[Gpu]:
        """The visible GPUs of one vendor, found without importing torch if possible."""
        if backend is CUDA:
            return self._named(CUDA, self.list_with("nvidia") or [])
        if backend is ROCM and self.has_hidden_topology:
            lister = "torch" if self.torch and self.torch.hip else "rocminfo"
            return self._named(ROCM, self.list_with(lister) or [])
        return self._from_topology() if backend is ROCM else []

    def usable(self, backend: Backend, torch: Torch | None) -> list[Gpu]:
        """The backend's visible GPUs. Given a torch, only those that it can use."""
        if torch is None:
            return self.visible(backend)
        return gpus.supported(self.visible(backend), torch) if torch.backend is backend else []

    def seen_by_torch(self) -> list[Gpu] | None:
        """The GPUs that torch sees, or None if it cannot say."""
        listed = self.list_with("torch")
        return (
            self._named(self.torch.backend, listed) if self.torch and listed is not None else None
        )

    @property
    def amd_archs(self) -> list[str]:
        """The target of each AMD GPU that is there, even if it is hidden or cannot be opened."""
        present = self.visible(ROCM) if self.has_hidden_topology else self.topology.nodes
        return [each.arch for each in present]

    @property
    def has_discrete_amd_gpu(self) -> bool:
        return not all(map(gpu_targets.is_integrated, self.amd_archs))

    @property
    def record(self) -> dict[str, Any]:
        return {
            "topology": asdict(self.topology),
            "variables": self.variables,
            "has_hidden_topology": self.has_hidden_topology,
            "listings": {lister: self.list_with(lister) for lister in _LISTERS},
        }

    def _from_topology(self) -> list[Gpu]:
        hip = self.torch.toolkit if self.torch and self.torch.hip else None
        is_rocm_6 = hip is not None and hip < (7, 0)
        nodes, env = self.topology.usable_nodes, self.variables
        return [
            Gpu(ROCM, amd_models.runtime_arch(node, env), node.uuid or "AMD GPU", str(index))
            for index, node in visibility.visible_nodes(nodes, env, is_rocm_6=is_rocm_6)
        ]

    def _named(self, backend: Backend, listed: Sequence[Mapping[str, str]]) -> list[Gpu]:
        entries = [gpu.entry for gpu in self._from_topology()] if backend is ROCM else []
        if len(entries) != len(listed):
            entries = visibility.entries(backend, len(listed), self.variables)
        pairs = zip(listed, entries, strict=False)
        return [Gpu(backend, gpu["arch"], gpu["name"], entry) for gpu, entry in pairs]


def survey_local(torch: Torch | None, limit: float) -> GpuSurvey:
    topology = kfd.read_topology()
    is_hidden = not (topology.nodes or topology.withheld) and _has_device_file("dxg", "kfd")
    variables = {name: value for name, value in os.environ.items() if _VARIABLES.fullmatch(name)}
    list_with = cache(partial(_list, torch, limit, has_hidden_topology=is_hidden))
    return GpuSurvey(topology, variables, is_hidden, torch, list_with)


def survey_from(record: Mapping[str, Any], torch: Torch | None) -> GpuSurvey:
    """Rebuild a survey from its `record`, which came through JSON."""
    topology = convert(record["topology"], kfd.Topology)
    is_hidden, list_with = record["has_hidden_topology"], record["listings"].get
    return GpuSurvey(topology, record["variables"], is_hidden, torch, list_with)


def _has_device_file(*names: str) -> bool:
    return any(system_path(f"/dev/{name}").exists() for name in names)


def _list(torch: Torch | None, limit: float, lister: str, *, has_hidden_topology: bool) -> Listing:
    if lister == "rocminfo":
        return _list_with_rocminfo(limit) if has_hidden_topology else None
    if lister == "nvidia" and _has_device_file("nvidiactl", "dxg"):
        command = process.child_command(sys.executable, _GPU_LIST, "driver")
    elif lister == "torch" and torch and torch.backend.is_gpu:
        command = process.child_command(torch.python, _GPU_LIST, "torch")
    else:
        return None
    return next(iter(process.answers(_run_lister(command, limit))), None)


def _list_with_rocminfo(limit: float) -> Listing:
    program = shutil.which("rocminfo") or shutil.which(system_path("/opt/rocm/bin/rocminfo"))
    output = _run_lister([program], limit).output if program else ""
    archs = re.findall(r"^ +Name: +(gfx[0-9]{1,2}[0-9a-f]{2})\b", output, re.MULTILINE)
    return [{"name": "AMD GPU", "arch": arch} for arch in archs]


def _run_lister(command: Sequence[str], limit: float) -> Result:
    result = process.run(command, limit=limit, env={visibility.ORDINAL: None})
    if result.timed_out:
        fix = "The GPU driver may be stuck: look at `dmesg`, and at `amd-smi` or `nvidia-smi`."
        raise Failure.of(result, Code.TIMEOUT, "Listing the GPUs", fix)
    return result
