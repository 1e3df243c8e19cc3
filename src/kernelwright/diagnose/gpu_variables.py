"""Variables that hide AMD GPUs, or override their target."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence

from kernelwright.base.checks import Code, Finding
from kernelwright.diagnose.skew import Mismatch
from kernelwright.knowledge.backends import ROCM
from kernelwright.knowledge.gpu_targets import generation
from kernelwright.machine import amd_models, visibility
from kernelwright.machine.kfd import KfdNode
from kernelwright.machine.visibility import CUDA, HIP, ORDINAL, ROCR

_FIRST_RDNA = 10


def wrong_overrides(nodes: Sequence[KfdNode], env: Mapping[str, str]) -> Iterator[Mismatch]:
    """One is fatal if no kernel can run under it."""
    for name, value in env.items():
        if not re.fullmatch(rf"{amd_models.OVERRIDE}(_\d+)?", name):
            continue
        archs = [node.arch for node in nodes if amd_models.override_variable(node, env) == name]
        target = amd_models.override_target(value)
        if target is None:
            cause = f"{name} is '{value}', not three numbers, so the runtime cannot use it."
            fix = f"Unset {name}. To treat the GPU as another model, use the form 9.4.2."
            yield Mismatch(Finding(Code.HSA_OVERRIDE, cause, fix), fatal=bool(archs))
        # Targets that differ in their last digit alone have much the same instructions.
        elif archs and generation(target) and all(arch[:-1] != target[:-1] for arch in archs):
            cause = f"{name} is {value}, but the GPU is a {archs[0]}, of another family."
            # Within one generation of Radeons, such as 11.0.0 on a gfx1151, users report success.
            is_radeon = generation(target) >= _FIRST_RDNA
            may_work = is_radeon and generation(target) in map(generation, archs)
            fix = f"That may work. Unset {name} if it does not." if may_work else f"Unset {name}."
            yield Mismatch(Finding(Code.HSA_OVERRIDE, cause, fix), fatal=not may_work)


def visibility_findings(nodes: Sequence[KfdNode], env: Mapping[str, str]) -> list[Finding]:
    values = {name: env[name] for name in (ROCR, HIP, CUDA, ORDINAL) if name in env}
    shown = ", ".join(f"{name}='{value}'" for name, value in values.items())
    applied = visibility.runtime_list(ROCM, values)
    findings = []

    def conflict(cause: str, fix: str) -> None:
        findings.append(Finding(Code.VISIBILITY_CONFLICT, f"{cause}: {shown}.", fix))

    last = next((name for name in (HIP, CUDA) if name in values), ROCR)
    among = f"the GPUs in {ROCR}" if ROCR in values and last != ROCR else "this machine's GPUs"
    renumber = f"{last} counts {among}, from 0. Renumber or unset it."
    visible = visibility.visible_nodes(nodes, env)
    has_any = visibility.visible_nodes(nodes, {k: v for k, v in env.items() if k not in values})
    if "" in (values.get(ROCR), applied):
        conflict("An empty list hides every GPU", "Unset the empty variable.")
    elif has_any and not visible:
        conflict("No GPU is left visible", renumber)
    elif applied and has_any and len(visible) < len(applied.split(",")):
        conflict("An entry names no GPU, or repeats one", renumber)
    elif applied and ROCR in values and _exceeds(applied, len(values[ROCR].split(","))):
        conflict("An index is past the last visible GPU", renumber)
    if HIP in values and values.get(CUDA, values[HIP]) != values[HIP]:
        conflict("HIP and CUDA lists differ, and HIP's wins", f"Unset {CUDA}, or make them equal.")
    if applied is not None and values.get(ORDINAL, applied) != applied:
        conflict(f"{ORDINAL} contradicts the visible list", f"Unset {ORDINAL}.")
    return findings


def _exceeds(listed: str, count: int) -> bool:
    return any(int(index) >= count for index in re.findall(r"(?:^|,)(\d{1,6})(?=,|$)", listed))
