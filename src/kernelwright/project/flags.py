"""Device flags written for one compiler, made fit for the chosen one."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from kernelwright.diagnose.logs.line_faults import NVCC_FLAG

_TARGET = re.compile(
    r"-{1,2}(offload-arch|amdgpu-target|gencode|generate-code|arch|gpu-architecture)(=|$)"
)
_TAKES_A_VALUE = re.compile(
    r"-{1,2}(X\w+|gencode|generate-code|arch|gpu-architecture|threads|t|maxrregcount|ccbin|rdc"
    r"|(ptxas|compiler)-options|default-stream|diag-suppress|split-compile|optimize)"
)
# clang warns that it has no use for these, where it refuses nvcc's other options.
_TOLERATED = re.compile(r"-lineinfo|-Xcompiler$")


@dataclass(frozen=True)
class DeviceFlags:
    kept: tuple[str, ...]
    # Options that hipcc would refuse.
    refused: tuple[str, ...]
    archs: tuple[str, ...]


def sort_out(flags: Sequence[str], backend: str) -> DeviceFlags:
    """Take out the targets, which the build chooses, and for ROCm the options that only nvcc has."""
    kept, refused, archs = [], [], []
    words = iter(flags)
    for word in words:
        option = (
            [word, next(words, "")]
            if _TAKES_A_VALUE.fullmatch(word) and word != "-Xclang"
            else [word]
        )
        if backend == "rocm" and re.match(rf"{NVCC_FLAG}|--optimize|-t$", word):
            refused += [] if _TOLERATED.match(word) else [word]
        elif _TARGET.match(word):
            archs += re.findall(r"gfx\w+|sm_\w+", " ".join(option))
        else:
            kept += option
    return DeviceFlags(tuple(kept), tuple(refused), tuple(archs))


def hipified(flag: str) -> str:
    """As torch's BuildExtension does on ROCm: -U__CUDA_NO_HALF_OPERATORS__ and its like."""
    name, equals, value = flag.partition("=")
    is_renamed = name.startswith("-") and not name.startswith("-I")
    return name.replace("CUDA", "HIP", 1) + equals + value if is_renamed else flag


def default_archs(supported: Sequence[str]) -> tuple[str, ...]:
    """None at all, which means the GPU at hand or the usual target, unless a project rules that out."""
    return () if {"gfx942", "sm_80", "8.0"} & set(supported) else tuple(dict.fromkeys(supported))
