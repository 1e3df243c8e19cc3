"""The calls of warp intrinsics: shuffles, votes, matches and reductions."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from kernelwright.knowledge.cuda_names import WARP_INTRINSICS
from kernelwright.port.code.file import File, Function
from kernelwright.port.code.preprocess import DEVICE
from kernelwright.port.code.program import Program
from kernelwright.port.code.syntax import (
    ancestors,
    arguments,
    call_of,
    kind,
    part,
    text,
    without_brackets,
)
from kernelwright.port.code.values import cast_parts, size_of

# port.fix replaces an intrinsic's `__` with this, to limit the call to 32 lanes.
PREFIX_FOR_32 = "warp32_"
ALL_32_LANES = 0xFFFFFFFF
_INTRINSIC = re.compile(rf"(?:__|{PREFIX_FOR_32})({WARP_INTRINSICS}|uni)(?:_sync)?")
_RETURN_A_MASK = ("ballot", "match_any", "match_all", "activemask")
_BIT_FUNCTION = r"__(popc|ffs|clz|brev)"
_MAX_STEPS = 20


@dataclass(frozen=True)
class WarpCall:
    file: File
    name_node: Node
    node: Node
    function: Function
    # The sizes in bytes of its mask argument and of what receives its result, if known.
    # A mask that another intrinsic returns has no fixed size.
    mask_size: int | None
    result_size: int | None
    mask_value: int | None

    @property
    def name(self) -> str:
        return text(self.name_node)

    @property
    def operation(self) -> str:
        return operation_of(self.node)

    @property
    def is_ported(self) -> bool:
        return self.name.startswith(PREFIX_FOR_32)

    @property
    def mask(self) -> Node | None:
        return _mask_of(self.name, self.node)

    @property
    def has_half_mask(self) -> bool:
        """Whether its mask has 64 bits, and names the first 32 lanes."""
        return self.mask_size == 8 and self.mask_value == ALL_32_LANES

    @property
    def gives_mask(self) -> bool:
        return self.operation in _RETURN_A_MASK

    @property
    def gives_narrowed_mask(self) -> bool:
        return self.gives_mask and self.result_size == 4

    @property
    def is_shuffle(self) -> bool:
        return self.operation.startswith("shfl")

    @property
    def operands(self) -> list[Node]:
        """The arguments after the mask. For a shuffle: the value, the lane and perhaps the width."""
        return arguments(self.node)[self.mask is not None :]

    @property
    def lane(self) -> Node | None:
        return next(iter(self.operands[1:]), None) if self.is_shuffle else None

    @property
    def width(self) -> Node | None:
        return next(iter(self.operands[2:]), None) if self.is_shuffle else None


def warp_calls(program: Program) -> Iterator[WarpCall]:
    for file, name in program.mentions(_INTRINSIC.fullmatch):
        if (call := call_of(name)) and not is_redefined(program, file, text(name), name.start_byte):
            mask = _mask_of(text(name), call)
            size = _size_of_mask(program, file, mask, 0) if mask else None
            result = _size_of_destination(file, call)
            value = _first_value(program, file, mask) if mask else None
            yield WarpCall(file, name, call, file.function_at(name), size, result, value)


def operation_of(call: Node | None) -> str:
    """The intrinsic that is called, without its prefix and `_sync`. Empty for any other call."""
    named = _INTRINSIC.fullmatch(text(part(call, "function")).rpartition(":")[2])
    return named[1] if named else ""


def is_redefined(program: Program, file: File, word: str, offset: int) -> bool:
    """Whether a project macro certainly replaces the word here. A macro's own body is not expanded."""
    return any(
        owner in file.companions
        and macro.passes[DEVICE]
        and (owner is not file or macro.directive.end < offset)
        for owner, macro in program.macros.get(word, ())
    )


def _first_value(program: Program, file: File, node: Node) -> int | None:
    variable = file.variable(node) if node.type == "identifier" else None
    return program.value(file, variable.value if variable and variable.value else node)


def _mask_of(name: str, call: Node) -> Node | None:
    return next(iter(arguments(call)), None) if name.endswith(("_sync", "syncwarp")) else None


def _size_of_mask(program: Program, file: File, node: Node, steps: int) -> int | None:
    node = without_brackets(node)
    if steps > _MAX_STEPS:
        return None
    if cast := cast_parts(node):
        return size_of(cast[0])
    if node.type == "number_literal":
        is_long = "l" in text(node).lower() or (program.value(file, node) or 0) > ALL_32_LANES
        return 8 if is_long else 4
    if node.type == "call_expression":
        return 4 if text(part(node, "function")).startswith(PREFIX_FOR_32) else None
    if node.type in ("identifier", "qualified_identifier"):
        return _size_of_named(program, file, node, steps + 1)
    if node.type not in ("unary_expression", "binary_expression"):
        return None
    is_shift = kind(part(node, "operator")) in ("<<", ">>")
    operands = node.named_children[: 1 if is_shift else 2]
    sizes = [_size_of_mask(program, file, each, steps + 5) for each in operands]
    return 8 if 8 in sizes else None if None in sizes else 4


def _size_of_named(program: Program, file: File, name: Node, steps: int) -> int | None:
    word = text(name).rpartition("::")[2]
    if word not in program.macros:
        variable = program.variable(file, name) or program.outer_variable(file, word)
        if variable and variable.type != "auto":
            return size_of(variable.type)
        if variable and variable.value:
            return _size_of_mask(program, file, variable.value, steps)
    meaning = program.meaning(file, name)
    return _size_of_mask(program, *meaning, steps) if meaning else None


def _size_of_destination(file: File, call: Node) -> int | None:
    """Follow the result past `&`, `|` and `~` to a cast, a variable, a bit count or a `return`."""
    for outer in ancestors(call):
        holder = outer.parent if outer.type == "argument_list" else outer
        if holder and (cast := cast_parts(holder)):
            return size_of(cast[0])
        if counted := re.fullmatch(f"{_BIT_FUNCTION}(ll)?", text(part(holder, "function"))):
            return 8 if counted[2] else 4
        if outer.type in ("init_declarator", "assignment_expression"):
            return _size_of_variable(file, outer.named_children[0])
        if outer.type == "return_statement":
            return size_of(text(part(file.function_at(call).node, "type")))
        if outer.type != "parenthesized_expression" and kind(part(outer, "operator")) not in tuple(
            "&|^~"
        ):
            break
    return None


def _size_of_variable(file: File, name: Node) -> int | None:
    variable = file.variable(name) if name.type == "identifier" else None
    if variable and variable.type == "auto":
        # Such a variable is as wide as the mask, but a bit count of it may not be.
        function = file.function_at(name)
        counted = re.compile(rf"{_BIT_FUNCTION}\s*\(\s*{re.escape(text(name))}\b".encode())
        end = min(function.end, name.end_byte + 4000)
        return 4 if counted.search(file.with_macros, name.end_byte, end) else None
    return size_of(variable.type) if variable else None
