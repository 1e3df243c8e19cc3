"""What the rules about lanes share: their study of a program, and the edits that keep 32 lanes."""

from __future__ import annotations

from weakref import WeakKeyDictionary

from kernelwright.checks import Code
from kernelwright.port.code.lane_signs import Sign
from kernelwright.port.code.lanes import Lanes, study_lanes
from kernelwright.port.code.program import Program
from kernelwright.port.code.syntax import after, part, replace
from kernelwright.port.code.warp_calls import ALL_32_LANES, PREFIX_FOR_32, WarpCall, is_active_mask
from kernelwright.port.model import Problem

CHOOSE_ONE_WIDTH = (
    "This code counts on both 32 and 64 lanes, so choose one: `warpSize` and 64-bit masks "
    "throughout, or 32 throughout, after which port.fix can mend it."
)
_STUDIES: WeakKeyDictionary[Program, Lanes] = WeakKeyDictionary()


def lanes_of(program: Program) -> Lanes:
    if program not in _STUDIES:
        _STUDIES[program] = study_lanes(program)
    return _STUDIES[program]


def keep_to_32(call: WarpCall, code: Code, cause: str, *, breaks_build: bool = False) -> Problem:
    """Have the call work within the 32 lanes that are its warp on an NVIDIA GPU."""
    new_name = PREFIX_FOR_32 + call.name.removeprefix("__")
    edits = [replace(call.name_node, new_name)]
    if is_active_mask(call.mask) and (inner := part(call.mask, "function")):
        edits.append(replace(inner, f"{PREFIX_FOR_32}activemask"))
    fix = (
        "On ROCm keep it to the thread's own half of the wavefront, which starts at lane "
        "`__lane_id() & 32`: shift a mask left by that in 64 bits, shift a ballot right by it, "
        "and give a shuffle the width 32."
    )
    needs = (
        ("warp32", "warp32_match") if call.name.startswith(("__match", "__reduce")) else ("warp32",)
    )
    return call.file.problem(
        call.name_node, code, cause, fix, *edits, breaks_build=breaks_build, needs=needs
    )


def mend_mask(
    program: Program, call: WarpCall, code: Code, cause: str, *, breaks_build: bool = False
) -> Problem:
    """Keep the call to 32 lanes, or widen its mask where the code fits a warp of any size."""
    lanes, file = lanes_of(program), call.file
    width = program.value(file, call.operands[2]) if call.is_shuffle and call.operands[2:] else None
    if lanes.is_for_32(call.function) or (width and width <= 32):
        return keep_to_32(call, code, cause, breaks_build=breaks_build)
    is_full = program.value(file, call.mask) in (ALL_32_LANES, -1)
    fits_any_size = Sign.NUMBER_32 not in lanes.around[call.function]
    if not (call.mask and is_full and fits_any_size) or call.gives_mask:
        return file.problem(
            call.name_node, code, cause, CHOOSE_ONE_WIDTH, breaks_build=breaks_build
        )
    fix = "This code follows `warpSize`, so on ROCm name all lanes: `~0ull`."
    edit = replace(call.mask, "ALL_LANES_MASK")
    return file.problem(
        call.name_node, code, cause, fix, edit, breaks_build=breaks_build, needs=("all_lanes",)
    )


def give_width(program: Program, calls: list[WarpCall], cause: str) -> Problem:
    """One problem for shuffles that lack the width 32, at the first of them."""
    first = calls[0]
    if Sign.WARP_SIZE in lanes_of(program).around[first.function]:
        return first.file.problem(first.name_node, Code.WAVE_WIDTH, cause, CHOOSE_ONE_WIDTH)
    edits = (after(call.operands[-1], ", 32") for call in calls)
    fix = "Pass the width 32, so that each half of the wavefront works alone."
    return first.file.problem(first.name_node, Code.WAVE_WIDTH, cause, fix, *edits)
