"""One place that gives the width of a warp, a lane's number or a mask."""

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
    # What it does on 64 lanes that it does not on CUDA. Empty if the two seldom differ.
    cause: str = ""
    # These give it CUDA's meaning on any wavefront, with that part of the compatibility header.
    edits: tuple[Edit, ...] = ()
    part: str = ""
    # How to get the same by hand.
    fix: str = ""
    code: Code = Code.WAVE_WIDTH


def renaming(
    file: File, start: int, old: str, new: str, part: str, cause: str, fix: str
) -> LaneUse:
    return LaneUse(file, start, old, cause, (Edit(start, start + len(old), new),), part, fix)
