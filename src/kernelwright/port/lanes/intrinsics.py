"""The uses of CUDA's warp intrinsics, each with its edit."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from kernelwright.base.checks import Code
from kernelwright.knowledge.shared_messages import SHORT_MASK
from kernelwright.port.code.file import File
from kernelwright.port.code.program import Program
from kernelwright.port.compat.contents import counterparts
from kernelwright.port.lanes.calls import WarpCall, is_redefined
from kernelwright.port.lanes.lane_use import LaneUse, renaming

HALF_MASK = "This mask has 64 bits, but names only lanes 0 to 31 of 64."
NARROWED_MASK = "A lane mask is kept in 32 bits, which loses lanes 32 to 63."
_WIDE_SHUFFLE = "A shuffle with no width spans 64 lanes, where CUDA's spans 32."
_WIDE_VOTE = "A vote, match or reduction spans 64 lanes, where CUDA's spans 32."
_MANUAL_FIX = (
    "Limit it to the thread's own half of the wavefront, which starts at `__lane_id() & 32`: shift "
    "a 64-bit mask left by that and a ballot right, and give a shuffle the width 32."
)
_PASTED = re.compile(rb"\b(__(?:shfl|match|reduce|ballot)\w*)\s*##|\b__\s*##\s*\w+\s*##\s*_sync\b")


@cache
def intrinsic_parts() -> dict[str, str]:
    """For each intrinsic, the part of the compatibility header that has its replacement."""
    return {name: part for part in ("warp32", "warp32_match") for name in counterparts(part)}


def intrinsic_uses(program: Program, calls: Sequence[WarpCall]) -> Iterator[LaneUse]:
    """Every use of their names: in calls, and also in macros and in the project's own overloads."""
    at = {(call.file, call.name_node.start_byte): call for call in calls}
    masks = {(call.file, call.mask) for call in calls}
    for name in intrinsic_parts():
        for file in program.files_with.get(name, ()):
            for start in file.words[name]:
                if _is_pasted(file, start) or is_redefined(program, file, name, start):
                    continue
                call = at.get((file, start))
                if call and call.mask_size == 4:
                    yield replace(intrinsic(file, start, name, SHORT_MASK), code=Code.WAVE_MASK)
                else:
                    is_only_a_mask = call and (file, call.node) in masks
                    cause = _cause(call) if call and not is_only_a_mask else ""
                    yield intrinsic(file, start, name, cause)
    yield from _pasted_names(program)


def intrinsic(file: File, start: int, name: str, cause: str = "") -> LaneUse:
    part = intrinsic_parts()[name]
    return renaming(file, start, name, counterparts(part)[name], part, cause, _MANUAL_FIX)


def _cause(call: WarpCall) -> str:
    if call.has_half_mask:
        return HALF_MASK
    if call.gives_narrowed_mask:
        return NARROWED_MASK
    if call.is_shuffle:
        # An xor by less than 32 stays within its half of the wavefront.
        return "" if call.width or call.operation == "shfl_xor" else _WIDE_SHUFFLE
    return "" if call.operation in ("syncwarp", "activemask") else _WIDE_VOTE


def _is_pasted(file: File, start: int) -> bool:
    return bool(_PASTED.match(file.with_macros, start))


def _pasted_names(program: Program) -> Iterator[LaneUse]:
    cause = "A macro pastes together the name of a warp intrinsic, which then spans 64 lanes."
    fix = "Write out each name in full, and run port.fix again."
    for file in program.files:
        for pasted in _PASTED.finditer(file.with_macros) if b"##" in file.with_macros else ():
            yield LaneUse(file, pasted.start(), pasted[0].decode(), cause, fix=fix)
