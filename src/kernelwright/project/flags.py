"""Adapts a project's device flags to the chosen compiler."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from kernelwright.knowledge import gpu_targets
from kernelwright.knowledge.backends import Backend
from kernelwright.knowledge.nvcc_options import (
    DEVICE_LINK,
    TAKES_A_VALUE,
    hipcc_refuses,
    is_nvcc_option,
)

_TARGET = re.compile(
    r"-{1,2}(offload-arch|amdgpu-target|gencode|generate-code|arch|gpu-architecture)(=|$)"
)
# The macros that torch defines on ROCm for every file, and those that it adds for hipcc.
HIP_MACROS = ("__HIP_PLATFORM_AMD__", "USE_ROCM", "HIPBLAS_V2")
HIPCC_MACROS = (
    *HIP_MACROS,
    *("CUDA_HAS_FP16", "__HIP_NO_HALF_OPERATORS__", "__HIP_NO_HALF_CONVERSIONS__"),
    "HIP_ENABLE_WARP_SYNC_BUILTINS",
)


@dataclass(frozen=True)
class DeviceFlags:
    kept: tuple[str, ...]
    # Options that hipcc would refuse.
    refused: tuple[str, ...]
    archs: tuple[str, ...]
    # Whether they ask for the target of the GPU in the machine.
    is_native: bool = False
    # The targets with their features, and with `compute_90` for PTX, as an installation needs them.
    exact_archs: tuple[str, ...] = ()


def options(flags: Iterable[str], takes_a_value: str) -> Iterator[list[str]]:
    """Each flag as a list, which also has the next word if the flag matches the pattern."""
    words = iter(flags)
    for word in words:
        yield [word, next(words, "")] if re.fullmatch(takes_a_value, word) else [word]


def split_device_flags(flags: Sequence[str], backend: Backend) -> DeviceFlags:
    """Take out the targets, which the build chooses, and for ROCm the options that only nvcc has."""
    kept, refused, targets = [], [], []
    for option in options(flags, TAKES_A_VALUE):
        word = option[0]
        if backend.hipifies and is_nvcc_option(word):
            if hipcc_refuses(word):
                refused.append(word)
        elif _TARGET.match(word):
            targets += option
        else:
            kept += option
    named = " ".join(targets)
    archs = tuple(re.findall(r"gfx\w+|sm_\w+", named))
    return DeviceFlags(tuple(kept), tuple(refused), archs, "native" in named, _exact_archs(named))


def _exact_archs(named: str) -> tuple[str, ...]:
    """`-arch=sm_90` alone also embeds PTX. The `arch=` of `-gencode` embeds nothing."""
    codes = re.sub(r"(?<![-\w])arch=compute_\w+", "", named)
    embedded = re.findall(r"-(?:arch|gpu-architecture)[= ]sm_(\w+)", codes)
    found = re.findall(r"gfx[\w:+-]+|(?:sm|compute)_\w+", codes)
    return tuple(dict.fromkeys([*found, *(f"compute_{number}" for number in embedded)]))


def without_macros(flags: Sequence[str], names: Collection[str]) -> list[str]:
    """The flags, less each `-D` and `-U` of these macros."""
    macro = re.compile(rf"-[DU]({'|'.join(names)})\b")
    kept = (option for option in options(flags, "-[DU]") if not macro.match("".join(option)))
    return [word for option in kept for word in option]


def searching_from(folder: Path | None, flags: Sequence[str]) -> list[str]:
    """With each relative search folder made absolute. Without `folder`, those find nothing."""
    changed, words = [], iter(flags)
    for word in words:
        if not (flag := re.fullmatch(r"(-I|-L|-isystem|-iquote)(.*)", word)):
            changed.append(word)
        elif (path := flag[2] or next(words, ".")).startswith("/") or folder:
            path = os.path.join(folder or "/", path)  # noqa: PTH118 (Path would change its spelling)
            changed += [flag[1] + path] if flag[2] else [flag[1], path]
    return changed


def without_standard(flags: Sequence[str]) -> list[str]:
    return [flag for flag in flags if not re.match(r"--?std=", flag)]


def relocatable(flags: Sequence[str]) -> list[str]:
    """The flags with hipcc's option for relocatable device code in place of nvcc's."""
    kept = (each for each in options(flags, TAKES_A_VALUE) if not DEVICE_LINK.fullmatch(each[0]))
    return [*(word for option in kept for word in option), "-fgpu-rdc"]


def hipified(flag: str) -> str:
    """Rename CUDA to HIP in flags such as -U__CUDA_NO_HALF_OPERATORS__, as BuildExtension does."""
    name, equals, value = flag.partition("=")
    is_renamed = name.startswith("-") and not name.startswith("-I")
    return name.replace("CUDA", "HIP", 1) + equals + value if is_renamed else flag


def default_archs(supported: Sequence[str]) -> tuple[str, ...]:
    """The project's targets if they exclude the default one. Empty leaves the usual choice."""
    defaults = {gpu_targets.DEFAULT, "sm_80", "8.0"}
    return () if defaults & set(supported) else tuple(dict.fromkeys(supported))
