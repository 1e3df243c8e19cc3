"""What in a function's own text tells how many lanes it takes a warp to have."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from enum import Flag, auto

from tree_sitter import Node

from kernelwright.port.code.file import File, Function
from kernelwright.port.code.program import Program
from kernelwright.port.code.syntax import arguments, kind, part, text
from kernelwright.port.code.warp_calls import ALL_32_LANES, PREFIX_FOR_32, WarpCall


class Sign(Flag):
    NONE = 0
    # It asks for the warp's size, or has a constant of 64 for it.
    WARP_SIZE = auto()
    # It divides the thread's number by 32, or each lane sets one of 32 items.
    GROUPS_OF_32 = auto()
    MASKS_OF_32 = auto()
    MASKS_OF_64 = auto()
    # It has a 31 or 32 for whatever purpose, other than the size of an array, or reduces 32 lanes.
    NUMBER_32 = auto()
    # It shuffles with no width, or votes.
    SPANS_THE_WARP = auto()


_WARP_SIZE = r"warpSize|C10_WARP_SIZE|__AMDGCN_WAVEFRONT_SIZE_*|__builtin_amdgcn_wavefrontsize"
_NAMED_FOR_WARPS = r"(?i).*(warp|wave).*"
_NAMED_FOR_THEIR_SIZE = re.compile(
    r"(warp|wave(front)?)_?(size|sz|width|lanes|threads)|(^k?_?|(threads|lanes)_?per_?)(warp|wave(front)?)$",
    re.IGNORECASE,
)
_THREAD_DIVIDED = re.compile(
    rb"\b(?:threadIdx|hipThreadIdx_x|t|tx|tid\w*|\w{0,40}(?:[tT]hread_?(?:[iI]dx?|rank)|[lL]ane)\w*)\b"
    rb"[\w\s.+*()]{0,80}(%|/|&|>>)"
)
_SPLITS_BY_32 = {b"%": 32, b"/": 32, b"&": 31, b">>": 5}
_ITEM_SET = re.compile(rb"\b(\w+)\s*\[[^\[\]]{1,80}\]\s*[-+|]?=(?!=)")
_LANE_NUMBER = re.compile(r"%\s*warpSize|&\s*\(\s*warpSize\s*-\s*1")
_NUMBER_32 = re.compile(rb"(?<![\w.\[])(?:3[12]|0x1[fF]|0x20)[uU]?\b")


def own_signs(program: Program, calls: list[WarpCall]) -> Iterator[tuple[Function, Sign]]:
    for file, name in program.mentions(_WARP_SIZE):
        if program.value(file, name) != 32:
            yield file.function_at(name), Sign.WARP_SIZE
    for file, name in program.mentions(_NAMED_FOR_WARPS):
        meaning = program.meaning(file, name)
        is_64 = _NAMED_FOR_THEIR_SIZE.search(text(name)) and program.value(file, name) == 64
        if is_64 or (meaning and re.search(_WARP_SIZE, text(meaning[1]))):
            yield file.function_at(name), Sign.WARP_SIZE
    for file, name in program.mentions(program.constants_worth(31, 32).__contains__):
        if program.value(file, name) in (31, 32) and kind(name.parent) != "array_declarator":
            yield file.function_at(name), Sign.NUMBER_32
    for file, name in program.mentions(f"{PREFIX_FOR_32}.*"):
        yield file.function_at(name), Sign.MASKS_OF_32
    for file in program.files:
        for number in _NUMBER_32.finditer(file.with_macros):
            yield file.function_at(number.start()), Sign.NUMBER_32
    for call in calls:
        yield call.function, _sign_of(program, call)


def _sign_of(program: Program, call: WarpCall) -> Sign:
    has_width = call.is_shuffle and not call.lacks_width
    sign = (
        Sign.NONE
        if has_width or call.name in ("__syncwarp", "__activemask")
        else Sign.SPANS_THE_WARP
    )
    if call.mask_size == 4:
        sign |= Sign.MASKS_OF_32
    if call.gives_mask and call.result_size == 4:
        sign |= Sign.MASKS_OF_32 | Sign.NUMBER_32
    value = program.value(call.file, call.mask)
    is_wide_constant = call.mask_size == 8 and value not in (None, ALL_32_LANES)
    if (call.gives_mask and call.result_size == 8) or is_wide_constant:
        sign |= Sign.MASKS_OF_64
    return sign


def signs_in_launches(program: Program) -> dict[tuple[Function, str], Sign]:
    """What each function tells each kernel that it launches."""
    signs: dict[tuple[Function, str], Sign] = defaultdict(lambda: Sign.NONE)
    for file in program.files:
        for launch in file.launches:
            if not (kernel := part(launch.parent, "function")):
                continue
            key = file.function_at(launch), text(kernel).partition("<")[0].rpartition(":")[2]
            passed = " ".join(_with_its_value(file, each) for each in arguments(launch.parent))
            if re.search(rf"{_WARP_SIZE}|warp_size\s*\(", passed):
                signs[key] |= Sign.WARP_SIZE
            threads = program.value(file, next(iter(launch.named_children[1:]), None))
            if threads and threads % 64 == 32:
                signs[key] |= Sign.NUMBER_32
    return signs


def _with_its_value(file: File, node: Node) -> str:
    variable = file.variable(node) if node.type == "identifier" else None
    return f"{text(variable.value) if variable else ''} {text(node)}"


def arrays_for_32_lanes(program: Program) -> Iterator[tuple[File, Node]]:
    for file in program.files_with.get("warpSize", ()):
        for match in _ITEM_SET.finditer(file.with_macros):
            name = file.node_at(*match.span(1))
            item, array = name and name.parent, name and file.variable(name)
            index = part(item, "indices")
            if not (item and array and index and index.named_children):
                continue
            size = program.value(file, part(array.name.parent, "size"))
            if size == 32 and _LANE_NUMBER.search(_with_its_value(file, index.named_children[0])):
                yield file, item


def splits_by_32(program: Program) -> Iterator[tuple[File, Node]]:
    for file in program.files:
        # Searching the text is quicker than visiting every expression.
        for match in _THREAD_DIVIDED.finditer(file.with_macros):
            symbol = file.node_at(*match.span(1))
            split = symbol.parent if symbol else None
            if split and split.start_byte <= match.start() and split.type == "binary_expression":
                by = program.value(file, part(split, "right"))
                if by == _SPLITS_BY_32[match[1]]:
                    yield file, split
