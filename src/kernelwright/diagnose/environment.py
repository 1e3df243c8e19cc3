"""Faults that print no error: variables that mislead, and devices that cannot be opened."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from kernelwright.backends import ROCM
from kernelwright.checks import Code, Finding
from kernelwright.machine import visibility
from kernelwright.machine.kfd import Node
from kernelwright.machine.visibility import CUDA, HIP, ORDINAL, ROCR

# Variables that scripts set but torch's build ignores, and the ones that it reads instead.
IGNORED_VARIABLES = {
    "TORCH_HIP_ARCH_LIST": "PYTORCH_ROCM_ARCH",
    "TORCH_ROCM_ARCH_LIST": "PYTORCH_ROCM_ARCH",
    "TORCH_ROCM_ARCH": "PYTORCH_ROCM_ARCH",
    "PYTORCH_ROCM_ARCH_LIST": "PYTORCH_ROCM_ARCH",
    "PYTORCH_HIP_ARCH": "PYTORCH_ROCM_ARCH",
    "HIP_HOME": "ROCM_PATH",
    "TORCH_EXTENSION_DIR": "TORCH_EXTENSIONS_DIR",
    "ROCM_VISIBLE_DEVICES": ROCR,
}


def ignored_variable_findings(env: Mapping[str, str]) -> list[Finding]:
    return [
        Finding(
            Code.IGNORED_VARIABLE, f"{name} is set, but nothing reads it.", f"Set {real} instead."
        )
        for name, real in IGNORED_VARIABLES.items()
        if name in env
    ]


def ignored_flag_findings(env: Mapping[str, str]) -> list[Finding]:
    """setuptools passes some of these on. torch's `load` does not, and nor do we."""
    names = [
        name for name in ("CXXFLAGS", "CFLAGS", "CPPFLAGS", "LDFLAGS") if env.get(name, "").strip()
    ]
    cause = f"kernelwright does not pass on the flags in {', '.join(names)}."
    fix = (
        "Put them in `cxx-flags` or `link-flags` under [tool.kernelwright], and unset the variable."
    )
    return [Finding(Code.IGNORED_VARIABLE, cause, fix)] if names else []


def blame_variables(finding: Finding, env: Mapping[str, str]) -> Finding:
    """Name the variable, if one sent the compiler to a folder without ROCm's device library."""
    name = next((n for n in ("HIP_DEVICE_LIB_PATH", "DEVICE_LIB_PATH") if env.get(n)), None)
    if name is None or finding.subject != "ROCm device library":
        return finding
    cause = f"{name} is {env[name]}, and the compiler finds no ROCm device library there."
    return replace(finding, cause=cause, fix=f"Unset {name}, or set it to the folder of ocml.bc.")


def override_findings(nodes: Sequence[Node], env: Mapping[str, str]) -> list[Finding]:
    findings = []
    for name, value in env.items():
        if not re.fullmatch(r"HSA_OVERRIDE_GFX_VERSION(_\d+)?", name):
            continue
        version = re.fullmatch(r"(\d{1,3})\.(\d{1,3})\.(\d{1,3})", value)
        if version is None:
            cause = f"{name} is '{value}', not three numbers, so the runtime will find no GPU."
            fix = f"Unset {name}. To treat the GPU as another model, use the form 9.4.2."
            findings.append(Finding(Code.HSA_OVERRIDE, cause, fix))
        # The override works only between GPUs with the same instruction set.
        elif nodes and not any(n.arch[:-1] == f"gfx{version[1]}{version[2]}" for n in nodes):
            cause = f"{name} is {value}, but the GPU is a {nodes[0].arch}, of another family."
            findings.append(Finding(Code.HSA_OVERRIDE, cause, f"Unset {name}."))
    return findings


def visibility_findings(nodes: Sequence[Node], env: Mapping[str, str]) -> list[Finding]:
    values = {name: env[name] for name in (ROCR, HIP, CUDA, ORDINAL) if name in env}
    shown = ", ".join(f"{name}='{value}'" for name, value in values.items())
    applied = visibility.runtime_list(ROCM, values)
    findings = []

    def conflict(cause: str, fix: str) -> None:
        findings.append(Finding(Code.VISIBILITY_CONFLICT, f"{cause}: {shown}.", fix))

    last = next((name for name in (HIP, CUDA) if name in values), ROCR)
    among = f"the GPUs in {ROCR}" if ROCR in values and last != ROCR else "this machine's GPUs"
    renumber = f"{last} counts {among}, from 0. Renumber or unset it."
    visible = visibility.visible_nodes(nodes, values)
    if "" in (values.get(ROCR), applied):
        conflict("An empty list hides every GPU", "Unset the empty variable.")
    elif nodes and not visible:
        conflict("No GPU is left visible", renumber)
    elif applied and nodes and len(visible) < len(applied.split(",")):
        conflict("An entry names no GPU, or repeats one", renumber)
    elif applied and ROCR in values and _exceeds(applied, len(values[ROCR].split(","))):
        conflict("An index is past the last visible GPU", renumber)
    if HIP in values and values.get(CUDA, values[HIP]) != values[HIP]:
        conflict("HIP and CUDA lists differ, and HIP's wins", f"Unset {CUDA}, or make them equal.")
    if applied is not None and values.get(ORDINAL, applied) != applied:
        conflict(f"{ORDINAL} contradicts the visible list", f"Unset {ORDINAL}.")
    return findings


def access_findings(closed: Sequence[Path]) -> list[Finding]:
    if not closed:
        return []
    cause = f"An AMD GPU is present, but this user cannot open {', '.join(map(str, closed))}."
    fix = (
        "Run `sudo usermod -aG render,video $USER` and log in again. "
        "A container needs `--device /dev/kfd --device /dev/dri` and that group."
    )
    return [Finding(Code.DEVICE_ACCESS, cause, fix)]


def _exceeds(listed: str, count: int) -> bool:
    return any(int(index) >= count for index in re.findall(r"(?:^|,)(\d{1,6})(?=,|$)", listed))
