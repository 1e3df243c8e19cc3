"""Environment variables that a build silently ignores, or that misdirect the compiler."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from kernelwright.base.checks import Code, Finding
from kernelwright.machine.visibility import ROCR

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
    """setuptools passes some of these on. Neither torch's `load` nor our builder does."""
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
