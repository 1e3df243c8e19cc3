"""What the name of an AMD GPU's target says about it, and the variable that changes the name."""

from __future__ import annotations

import re
from collections.abc import Mapping

from kernelwright.knowledge.gpu_targets import generation
from kernelwright.machine.kfd import KfdNode

OVERRIDE = "HSA_OVERRIDE_GFX_VERSION"
# Newer generations still gain members, so only these can be known to be complete.
_KNOWN_UP_TO_GFX10 = re.compile(r"gfx(90[024689ac]|942|950|101[0-3]|103[0-6])")


def is_before_vega(arch: str) -> bool:
    return generation(arch) in (7, 8)


def override_variable(node: KfdNode, env: Mapping[str, str]) -> str | None:
    """The variable that overrides this GPU's target, if any does."""
    return next((name for name in (f"{OVERRIDE}_{node.number}", OVERRIDE) if name in env), None)


def override_target(value: str) -> str | None:
    """The target that a value such as 9.0.10 names. None if it names none."""
    version = re.fullmatch(r"\s*(\d{1,3})\.(\d{1,3})\.(\d{1,3})", value, re.ASCII)
    if version is None:
        return None
    major, minor, step = map(int, version.groups())
    return f"gfx{major}{minor:x}{step:x}" if major < 64 and max(minor, step) < 16 else None


def runtime_arch(node: KfdNode, env: Mapping[str, str]) -> str:
    """The target that the runtime takes the GPU for."""
    name = override_variable(node, env)
    target = override_target(env[name]) if name else None
    # 0.0.0 turns the override off.
    return target if target and generation(target) else node.arch


def is_dropped(node: KfdNode, env: Mapping[str, str], *, is_rocm_6: bool) -> bool:
    """Whether the runtime leaves the GPU out before HIP numbers them, as unknown or too old."""
    if is_before_vega(node.arch):
        return not is_rocm_6
    arch = runtime_arch(node, env)
    return generation(arch) <= 10 and not _KNOWN_UP_TO_GFX10.fullmatch(arch)
