"""env.gpus: lists the GPUs, which of them torch supports, and which are selected."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator

from kernelwright.base.checks import Check, Code, Finding, problem, skip_for_hardware
from kernelwright.context.model import Context
from kernelwright.diagnose.amd_access import unusable_amd_gpu
from kernelwright.diagnose.skew import Mismatch, against_torch_code
from kernelwright.knowledge.backends import GPU_BACKENDS, ROCM
from kernelwright.machine import gpus, visibility
from kernelwright.machine.torch import Torch
from kernelwright.registry.declare import stage
from kernelwright.registry.options import SELECTION, TOOLCHAIN
from kernelwright.report.wrap import Unbroken


@stage(
    "env.gpus",
    options=(*TOOLCHAIN, *SELECTION),
    part_of=("doctor", "matrix"),
    order=20,
    gpu_only=True,
)
def list_gpus(context: Context) -> Iterator[Check]:
    """List the GPUs, and select among them."""
    survey = context.survey()
    torch = survey.torch
    backends = (context.settings.backend,) if context.settings.backend else GPU_BACKENDS
    seen_by_torch = survey.seen_by_torch() if torch and torch.backend in backends else None
    visible = seen_by_torch or [gpu for backend in backends for gpu in survey.visible(backend)]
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
    causes = unusable_amd_gpu(survey) if ROCM in backends and not seen_by_torch else []
    if torch and visible and not causes:
        causes = _torch_causes(torch, visible, usable, finds_none=seen_by_torch == [])
    if causes:
        is_fatal = context.settings.require_gpu or any(cause.fatal for cause in causes)
        yield problem(
            "env.gpus:usable", [c.finding for c in causes], "fail" if is_fatal else "warn"
        )
    if usable:
        yield _selection_check(
            [gpu for gpu in usable if gpu.backend == usable[0].backend], context.settings.selection
        )
    elif not causes:
        yield skip_for_hardware("env.gpus", "no GPU is visible")


def _torch_causes(
    torch: Torch, visible: list[gpus.Gpu], usable: list[gpus.Gpu], *, finds_none: bool
) -> list[Mismatch]:
    if usable and finds_none:
        cause = f"The driver lists a GPU, but {torch.title} finds none."
        fix = "Update the driver to one that this torch supports."
        return [Mismatch(Finding(Code.DEVICE_ACCESS, cause, fix))]
    if usable:
        return []
    if own := [gpu for gpu in visible if gpu.backend is torch.backend]:
        return against_torch_code(torch, own)
    # Another vendor's torch is only a warning, since the user may intend a cross build.
    cause = f"{torch.title} supports none of the visible GPUs."
    finding = Finding(Code.WRONG_TORCH, cause, "Install a torch that was built for this GPU.")
    return [Mismatch(finding, fatal=False)]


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
    return Check(
        "env.gpus:selected", "pass", summary, details=tuple(map(Unbroken, lines)), data=data
    )
