"""env.gpus: lists the GPUs, which of them torch supports, and which are selected."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator

from kernelwright.backends import GPU_BACKENDS, ROCM
from kernelwright.checks import Check, Code, Finding, Status, problem, skip_for_hardware
from kernelwright.machine import gpus, visibility
from kernelwright.registry.declare import stage
from kernelwright.registry.options import SELECTION, TOOLCHAIN
from kernelwright.workflow.amd_access import unusable_amd_gpu
from kernelwright.workflow.run import Run


@stage(
    "env.gpus",
    options=(*TOOLCHAIN, *SELECTION),
    part_of=("doctor", "matrix"),
    order=20,
    gpu_only=True,
)
def list_gpus(run: Run) -> Iterator[Check]:
    """List the GPUs, and select among them."""
    torch, limit = run.torch_if_usable(), run.limits.probe
    backends = (run.settings.backend,) if run.settings.backend else GPU_BACKENDS
    seen_by_torch = gpus.from_torch(torch, limit) if torch and torch.backend in backends else None
    visible = seen_by_torch or [gpu for b in backends for gpu in gpus.from_driver(b, limit)]
    # A CPU torch rules out no GPU: the stages that do not use torch can still run on one.
    usable = gpus.supported(visible, torch) if torch and torch.backend.is_gpu else visible
    if visible:
        source = "torch" if seen_by_torch else "the driver"
        yield Check(
            "env.gpus:visible",
            "pass",
            f"{len(visible)} visible, according to {source}",
            details=tuple(
                f"{gpu.entry}: {gpu.arch} {gpu.name}{'' if gpu in usable else ' (unsupported by torch)'}"
                for gpu in visible
            ),
            data={"gpus": [{**gpu.record, "supported": gpu in usable} for gpu in visible]},
        )
    findings = unusable_amd_gpu(torch, limit) if ROCM in backends and not seen_by_torch else []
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
        # Another vendor's torch is only a warning, since the user may intend a cross build.
        is_other_vendor = all(finding.code == Code.WRONG_TORCH for finding in findings)
        status: Status = "warn" if is_other_vendor and not run.settings.require_gpu else "fail"
        yield problem("env.gpus:usable", findings, status)
    if usable:
        yield _selection_check(
            [gpu for gpu in usable if gpu.backend == usable[0].backend], run.settings.selection
        )
    elif not findings:
        yield skip_for_hardware("env.gpus", "no GPU is visible")


def _selection_check(usable: list[gpus.Gpu], selection: gpus.Selection) -> Check:
    chosen = gpus.select(usable, selection)
    env = gpus.environment_for(chosen)
    lines = [
        f"export {name}={shlex.quote(value)}" for name, value in env.items() if value is not None
    ]
    if visibility.ORDINAL in env and visibility.ORDINAL in os.environ:
        lines.append(f"unset {visibility.ORDINAL}")
    summary = "selected " + ", ".join(f"{gpu.entry} ({gpu.arch})" for gpu in chosen)
    data = {"selected": [gpu.record for gpu in chosen], "environment": env}
    return Check("env.gpus:selected", "pass", summary, details=tuple(lines), data=data)
