"""Explains why an AMD GPU that is present cannot be used."""

from __future__ import annotations

from collections.abc import Sequence

from kernelwright.base.checks import Code, Finding
from kernelwright.diagnose import gpu_variables, skew
from kernelwright.diagnose.skew import Mismatch
from kernelwright.knowledge.backends import ROCM
from kernelwright.machine import amd_models
from kernelwright.machine.survey import GpuSurvey
from kernelwright.machine.torch import Torch

_DEVICE_OPTIONS = "`--device /dev/kfd --device /dev/dri`"


def unusable_amd_gpu(survey: GpuSurvey) -> list[Mismatch]:
    """Why an AMD GPU cannot be used. Empty if it can, or if there is none.

    A cause is not fatal if the user may intend a cross build.
    """
    topology, torch = survey.topology, survey.torch
    archs = ", ".join(dict.fromkeys(survey.amd_archs))
    if not archs:
        return [Mismatch(_not_passed_in(), fatal=False)] if topology.withheld else []
    # Few users of a Ryzen mean to compute on its integrated GPU. Those who do have a ROCm torch.
    if not (survey.has_discrete_amd_gpu or (torch and torch.hip)):
        return []
    overrides = gpu_variables.wrong_overrides(topology.nodes, survey.variables)
    findings = _permission_findings(topology.inaccessible)
    findings += (each.finding for each in overrides if each.fatal)
    if not findings and survey.usable(ROCM, torch):
        return [Mismatch(each, fatal=False) for each in _too_old(survey.amd_archs, torch)]
    if not findings and torch and not torch.hip:
        cause = f"An AMD GPU ({archs}) is present, but {torch.title} cannot use it."
        fix = "Install torch from a ROCm index of https://download.pytorch.org/whl/."
        return [Mismatch(Finding(Code.WRONG_TORCH, cause, fix), fatal=False)]
    findings = findings or _why_none_is_usable(survey, torch, archs)
    return [Mismatch(each, fatal=survey.has_discrete_amd_gpu) for each in findings]


def _why_none_is_usable(survey: GpuSurvey, torch: Torch | None, archs: str) -> list[Finding]:
    if torch and (visible := survey.visible(ROCM)):
        return [mismatch.finding for mismatch in skew.against_torch_code(torch, visible)]
    cause = f"ROCm's runtime does not know this GPU ({archs})."
    unknown = Finding(Code.ARCH_UNKNOWN, cause, "Use a GPU that ROCm supports, or the emulator.")
    return gpu_variables.visibility_findings(survey.topology.nodes, survey.variables) or [unknown]


def _not_passed_in() -> Finding:
    cause = "The host has an AMD GPU, but this container or job was not given it."
    fix = f"Start the container with {_DEVICE_OPTIONS}, or ask the scheduler for a GPU."
    return Finding(Code.DEVICE_ACCESS, cause, fix)


def _permission_findings(devices: Sequence[str]) -> list[Finding]:
    cause = f"This user cannot open {', '.join(devices)}, so the runtime will find no AMD GPU."
    fix = (
        "Run `sudo usermod -aG render,video $USER` and log in again. "
        f"A container needs {_DEVICE_OPTIONS} and that group."
    )
    return [Finding(Code.DEVICE_ACCESS, cause, fix)] if devices else []


def _too_old(archs: Sequence[str], torch: Torch | None) -> list[Finding]:
    """ROCm 6 accepts a GPU from before Vega, and the newest runtimes skip it. Those between fail."""
    old = [arch for arch in archs if amd_models.is_before_vega(arch)]
    if not (old and torch and torch.hip and (7, 0) <= (torch.toolkit or (0, 0)) <= (7, 14)):
        return []
    cause = (
        f"Beside a GPU as old as the {old[0]} here, the runtime of ROCm 7 may find no GPU at all."
    )
    fix = "If it does, use a container that is given only the other GPUs. No variable hides it."
    return [Finding(Code.DEVICE_ACCESS, cause, fix)]
