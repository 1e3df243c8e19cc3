"""Explains why an AMD GPU that is present cannot be used."""

from __future__ import annotations

import os

from kernelwright.backends import ROCM
from kernelwright.checks import Code, Finding
from kernelwright.diagnose import environment
from kernelwright.machine import gpus, kfd
from kernelwright.machine.torch import Torch


def unusable_amd_gpu(torch: Torch | None, limit: float) -> list[Finding]:
    """The causes. There are none if the GPU can be used, or if there is no AMD GPU."""
    present = kfd.nodes()
    if not present:
        return []
    findings = [
        *environment.access_findings(kfd.closed_devices()),
        *environment.override_findings(present, os.environ),
    ]
    if findings or gpus.usable_gpus(ROCM, torch, limit):
        return findings
    archs = ", ".join(dict.fromkeys(node.arch for node in present))
    if torch and not torch.hip:
        cause = f"An AMD GPU ({archs}) is present, but {torch.title} cannot use it."
        fix = "Install torch from a ROCm index of https://download.pytorch.org/whl/."
        return [Finding(Code.WRONG_TORCH, cause, fix)]
    if torch and gpus.from_driver(ROCM, limit):
        cause = f"{torch.title} has no code for {archs}, only for {', '.join(torch.archs)}."
        return [Finding(Code.ARCH_MISSING, cause, "Install a torch that was built for this GPU.")]
    return environment.visibility_findings(kfd.usable_nodes(), os.environ)
