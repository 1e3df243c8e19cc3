"""The parts that the header can hold, each a file of `parts/`, and the names that they bring."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from kernelwright.base.text import read_text

# The names that are ours to choose, and so can give way to the project's.
OWN_NAME = re.compile(r"\b(?:warp32_\w+|warp_barrier|rocm_compat_operation)\b")
_FOLDER = Path(__file__).with_name("parts")
_BUILDS_ON = {
    "warp32_match": ("warp32",),
    "warp32_groups": ("warp32", "warp32_match"),
    "warp32_cub": ("cub_namespace", "warp32"),
}


def text_of(part: str) -> str | None:
    """A part is named after its file, or else is `cuda_name=hip_name`. None for an unknown one."""
    if alias := re.fullmatch(r"(\w+)=(\w+)", part):
        name, hip_name = alias.groups()
        condition = f"#if defined(USE_ROCM) && !defined({name})"
        return f"// hipify misses {name}.\n{condition}\n#define {name} {hip_name}\n#endif\n"
    return _files().get(part)


def in_order(parts: Iterable[str]) -> list[str]:
    """These parts, each after those that it builds on."""
    return list(dict.fromkeys(e for p in sorted(parts) for e in (*_BUILDS_ON.get(p, ()), p)))


@cache
def counterparts(part: str) -> dict[str, str]:
    """For each of CUDA's names, the one that the part defines to mean the same on any wavefront."""
    for_cuda = _files()[part].partition("\n#el")[0]
    return {old: new for new, old in re.findall(r"#define (warp32_\w+) (\w+)\n", f"{for_cuda}\n")}


@cache
def own_names() -> set[str]:
    return set(OWN_NAME.findall("\n".join(_files().values())))


@cache
def _files() -> dict[str, str]:
    return {path.stem: read_text(path) for path in _FOLDER.glob("*.h")}
