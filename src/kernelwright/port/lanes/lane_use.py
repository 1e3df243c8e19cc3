"""A use of the warp size, a lane index or a lane mask, and how to port it."""

from __future__ import annotations

from dataclasses import dataclass

from kernelwright.base.checks import Code
from kernelwright.port.code.file import File
from kernelwright.port.model import Edit


@dataclass(frozen=True)
class LaneUse:
    file: File
    start: int
    name: str
    # How it behaves differently on 64 lanes. Empty if it seldom does.
    cause: str = ""
    # The edits that keep CUDA's meaning on any wavefront, and the part of rocm_compat.h that they need.
    edits: tuple[Edit, ...] = ()
    part: str = ""
    # The manual fix.
    fix: str = ""
    code: Code = Code.WAVE_WIDTH


def renaming(
    file: File, start: int, old: str, new: str, part: str, cause: str, fix: str
) -> LaneUse:
    return LaneUse(file, start, old, cause, (Edit(start, start + len(old), new),), part, fix)
