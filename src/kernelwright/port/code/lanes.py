"""How many lanes each function takes a warp to have."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import Flag, auto

from tree_sitter import Node

from kernelwright.port.code.file import File, Function
from kernelwright.port.code.program import Program
from kernelwright.port.code.syntax import kind, part, text
from kernelwright.port.code.warp_calls import ALL_32_LANES, PREFIX_FOR_32, WarpCall, warp_calls


class Sign(Flag):
    NONE = 0
    # It asks for the warp's size, or has a constant of 64 for it.
    WARP_SIZE = auto()
    # It divides the thread's number by 32.
    GROUPS_OF_32 = auto()
    MASKS_OF_32 = auto()
    MASKS_OF_64 = auto()
    # It has a 31 or 32 for whatever purpose, other than the size of an array.
    NUMBER_32 = auto()
    # It shuffles with no width, or votes.
    SPANS_THE_WARP = auto()


_WARP_SIZE = r"warpSize|C10_WARP_SIZE|__AMDGCN_WAVEFRONT_SIZE_*|__builtin_amdgcn_wavefrontsize"
_NAMED_FOR_WARPS = r"(?i).*(warp|wave).*"
_THREAD_DIVIDED = re.compile(
    rb"\b(?:threadIdx|hipThreadIdx_x|t|tx|tid\w*|\w{0,40}(?:[tT]hread_?(?:[iI]dx?|rank)|[lL]ane)\w*)\b"
    rb"[\w\s.+*()]{0,80}(%|/|&|>>)"
)
_SPLITS_BY_32 = {b"%": 32, b"/": 32, b"&": 31, b">>": 5}
_NUMBER_32 = re.compile(rb"(?<![\w.\[])(?:3[12]|0x1[fF]|0x20)[uU]?\b")

Signs = Mapping[Function, Sign]


@dataclass(frozen=True)
class Lanes:
    calls: list[WarpCall]
    # Each place where a thread's number is divided by 32.
    splits: list[tuple[File, Node]]
    # The signs in each function and in all that it calls.
    within: Signs
    # Those too of all that calls it, up to the kernels.
    around: Signs

    def is_for_32(self, function: Function) -> bool:
        """Whether nothing that runs along with the function knows of a wider warp."""
        return not self.around[function] & (Sign.WARP_SIZE | Sign.MASKS_OF_64)


def study_lanes(program: Program) -> Lanes:
    calls, splits = list(warp_calls(program)), list(_splits(program))
    own: dict[Function, Sign] = defaultdict(lambda: Sign.NONE)
    for function, sign in _signs(program, calls):
        own[function] |= sign
    for file, split in splits:
        own[file.function_at(split)] |= Sign.GROUPS_OF_32 | Sign.NUMBER_32
    callers, callees = defaultdict(list), defaultdict(list)
    for caller, name in _references(program):
        if caller.is_for_host:
            # A launch may size its blocks by 32. Its other kernels say nothing of this one.
            own[name] |= own[caller] & Sign.NUMBER_32
        else:
            callers[name].append(caller)
            callees[caller].append(name)
    within = _spread(own, callers)
    return Lanes(calls, splits, within, _spread(within, callees))


def _signs(program: Program, calls: list[WarpCall]) -> Iterator[tuple[Function, Sign]]:
    for file, name in program.mentions(_WARP_SIZE):
        if program.value(file, name) != 32:
            yield file.function_at(name), Sign.WARP_SIZE
    for file, name in program.mentions(_NAMED_FOR_WARPS):
        value, meaning = program.value(file, name), program.meaning(file, name)
        if value == 64 or (meaning and re.search(_WARP_SIZE, text(meaning[1]))):
            yield file.function_at(name), Sign.WARP_SIZE
        elif value == 32 and kind(name.parent) != "array_declarator":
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


def _splits(program: Program) -> Iterator[tuple[File, Node]]:
    for file in program.files:
        # Searching the text first spares parsing most files.
        for match in _THREAD_DIVIDED.finditer(file.with_macros):
            symbol = file.node_at(*match.span(1))
            split = symbol.parent if symbol else None
            if split and split.start_byte <= match.start() and split.type == "binary_expression":
                by = program.value(file, part(split, "right"))
                if by == _SPLITS_BY_32[match[1]]:
                    yield file, split


def _references(program: Program) -> Iterator[tuple[Function, Function]]:
    """Each function, with each GPU function or macro that it names.

    Of several with one name, one stands for all, so that the pairs stay as few as the words.
    """
    named: dict[str, list[Function]] = {}
    for file in program.files:
        for function in file.functions:
            is_ported = function.name.startswith(PREFIX_FOR_32)
            if function.name and not (function.is_for_host or is_ported):
                named.setdefault(function.name, []).append(function)
    for name, functions in named.items():
        stand_in = Function(name, 0, 0)
        yield from ((stand_in, function) for function in functions)
        for file in program.files_with.get(name, ()):
            for place in file.words[name]:
                user = file.function_at(place)
                if user is not file.outside and user.name != name:
                    yield user, stand_in


def _spread(signs: Signs, edges: Mapping[Function, list[Function]]) -> Signs:
    spread = defaultdict(lambda: Sign.NONE, signs)
    pending = list(signs)
    while pending:
        function = pending.pop()
        for other in edges.get(function, ()):
            if spread[function] not in spread[other]:
                spread[other] |= spread[function]
                pending.append(other)
    return spread
