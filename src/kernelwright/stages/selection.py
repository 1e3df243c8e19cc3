"""env.gpus: the GPUs, which of them torch supports, and which are chosen."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator
from dataclasses import asdict

from kernelwright.checks import Check, Code, Finding, Status
from kernelwright.machine import gpus, visibility
from kernelwright.machine.torch import torch_if_usable
from kernelwright.progress import Progress
from kernelwright.settings import Settings
from kernelwright.stages.outcomes import lacking_hardware, verdict
from kernelwright.stages.placement import unusable_amd_gpu


def list_gpus(settings: Settings, progress: Progress) -> Iterator[Check]:
    """List the visible GPUs, and show the variables that select among them."""
    torch = torch_if_usable(settings)
    backends = ("rocm", "cuda") if settings.backend == "auto" else (settings.backend,)
    seen_by_torch = (
        gpus.from_torch(torch, settings) if torch and torch.backend in backends else None
    )
    visible = seen_by_torch or [gpu for b in backends for gpu in gpus.from_driver(b, settings)]
    # A torch without a GPU backend has no opinion, and the stages without torch can still run.
    usable = gpus.supported(visible, torch) if torch and torch.backend != "cpu" else visible
    if visible:
        source = "torch" if seen_by_torch else "the driver"
        yield Check(
            "env.gpus:visible",
            "pass",
            f"{len(visible)} visible, according to {source}",
            details=tuple(
                f"{gpu.entry}: {gpu.arch} {gpu.name}{'' if gpu in usable else ' (not for this torch)'}"
                for gpu in visible
            ),
            data={"gpus": [{**asdict(gpu), "supported": gpu in usable} for gpu in visible]},
        )
    findings = unusable_amd_gpu(torch, settings) if "rocm" in backends and not seen_by_torch else []
    if torch and not findings and seen_by_torch == [] and usable:
        cause = f"The driver lists a GPU, but {torch.title} finds none."
        findings = [
            Finding(Code.DEVICE_ACCESS, cause, "Update the driver to one that this torch supports.")
        ]
    elif torch and not findings and visible and not usable:
        cause = f"{torch.title} supports none of the visible GPUs."
        code = Code.ARCH_MISSING if visible[0].backend == torch.backend else Code.WRONG_TORCH
        findings = [Finding(code, cause, "Install a torch that was built for this GPU.")]
    if findings:
        # With another vendor's torch, a cross build may be just what is meant.
        is_choice = all(finding.code == Code.WRONG_TORCH for finding in findings)
        status: Status = "warn" if is_choice and not settings.require_gpu else "fail"
        yield verdict("env.gpus:usable", findings, "", status)
    if usable:
        yield _selection_check(
            [gpu for gpu in usable if gpu.backend == usable[0].backend], settings
        )
    elif not findings:
        yield lacking_hardware("env.gpus", "no GPU is visible")


def _selection_check(usable: list[gpus.Gpu], settings: Settings) -> Check:
    chosen = gpus.select(usable, settings.selection)
    env = gpus.environment_for(chosen)
    lines = [
        f"export {name}={shlex.quote(value)}" for name, value in env.items() if value is not None
    ]
    if visibility.ORDINAL in env and visibility.ORDINAL in os.environ:
        lines.append(f"unset {visibility.ORDINAL}")
    summary = "selected " + ", ".join(f"{gpu.entry} ({gpu.arch})" for gpu in chosen)
    data = {"selected": [asdict(gpu) for gpu in chosen], "environment": env}
    return Check("env.gpus:selected", "pass", summary, details=tuple(lines), data=data)
