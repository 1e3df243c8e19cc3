"""The values of constant expressions, in `#if` and in code. None stands for one that is unknown."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from tree_sitter import Node

from kernelwright.port.code.syntax import arguments, kind, parse, part, text, without_brackets

_MAX_DEPTH = 60
_LARGEST = 1 << 64
_INTEGER = re.compile(r"([-+]?)(0x[\da-f]{1,16}|0b[01]{1,64}|\d{1,20})(?:\.0*f?|[ul]*)")
_UNARY: dict[str, Callable[[int], int]] = {
    "!": operator.not_,
    "-": operator.neg,
    "+": operator.pos,
    "~": operator.invert,
}
_BINARY: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.floordiv,
    "%": operator.mod,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": lambda value, by: value << min(by, 64),
    ">>": operator.rshift,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "&&": lambda a, b: bool(a and b),
    "||": lambda a, b: bool(a or b),
}
_SIZES = {
    1: r"char|bool|u?int8_t",
    2: r"short( int)?|u?int16_t|(__)?half|Half|BFloat16|(__)?(nv|hip)_bfloat16",
    4: r"int|unsigned|float|u?int32_t|uint|(__)?half2|(__)?(nv|hip)_bfloat162",
    8: r"long( long)?( int)?|double|u?int64_t|size_t|(float|u?int)2",
    16: r"(float|u?int)4|double2",
}


@dataclass(frozen=True)
class Names:
    """What the names in an expression stand for."""

    # The expression that a name stands for, with the names that hold there.
    meaning: Callable[[Node], tuple[Node, Names] | None]
    is_defined: Callable[[str], bool | None] = lambda name: None


def value_of(node: Node | None, names: Names) -> int | None:
    return _Evaluation(names, {}).value(node)


def size_of(type_name: str) -> int | None:
    """The bytes of one of the usual types."""
    words = re.sub(r"\b(const|volatile|std::|at::|c10::)|\b(un)?signed (?=\w)|&", "", type_name)
    plain = " ".join(words.split())
    return next((size for size, names in _SIZES.items() if re.fullmatch(names, plain)), None)


def cast_parts(node: Node) -> tuple[str, Node] | None:
    """The type and the operand of a cast, in any of its three spellings."""
    if node.type == "cast_expression" and (operand := part(node, "value")):
        return text(part(node, "type")), operand
    if node.type == "call_expression" and len(operands := arguments(node)) == 1:
        callee = text(part(node, "function"))
        if named := re.fullmatch(r"(?:static|reinterpret|const)_cast\s*<(.*)>", callee, re.DOTALL):
            return named[1], operands[0]
        if size_of(callee):
            return callee, operands[0]
    return None


@lru_cache(maxsize=4096)
def expression(code: str) -> Node | None:
    root = parse(f"int value = ({code});".encode(errors="surrogateescape"))
    if root.has_error:
        return None
    return part(part(root.named_children[0], "declarator"), "value")


@dataclass(frozen=True)
class _Evaluation:
    names: Names
    # Each name is worked out once, or macros that name each other twice would take exponential time.
    known: dict[tuple[int, str], int | None]
    depth: int = 0

    def value(self, node: Node | None) -> int | None:
        if node is None or self.depth > _MAX_DEPTH:
            return None
        found = _Evaluation(self.names, self.known, self.depth + 1)._value(without_brackets(node))
        return None if found is None or abs(found) > _LARGEST else int(found)

    def _value(self, node: Node) -> int | None:
        if node.type == "number_literal":
            return _number(text(node))
        if node.type in ("true", "false"):
            return node.type == "true"
        if node.type in (
            "identifier",
            "type_identifier",
            "type_descriptor",
            "qualified_identifier",
        ):
            return self._named(node)
        if node.type == "preproc_defined":
            return self.names.is_defined(text(node.named_children[0]))
        if node.type == "unary_expression":
            operand = self.value(part(node, "argument"))
            function = _UNARY.get(text(part(node, "operator")))
            return function(operand) if function and operand is not None else None
        if node.type == "binary_expression":
            return self._binary(node)
        if node.type == "sizeof_expression":
            return size_of(text(part(node, "type") or part(node, "value")).strip("()"))
        cast = cast_parts(node)
        return self.value(cast[1]) if cast else None

    def _named(self, node: Node) -> int | None:
        key = (id(self.names), text(node))
        if key not in self.known:
            self.known[key] = None
            if meaning := self.names.meaning(node):
                self.known[key] = _Evaluation(meaning[1], self.known, self.depth).value(meaning[0])
        return self.known[key]

    def _binary(self, node: Node) -> int | None:
        symbol = kind(part(node, "operator"))
        left, right = self.value(part(node, "left")), self.value(part(node, "right"))
        if symbol == "&&" and 0 in (left, right):
            return 0
        if symbol == "||" and (left or right):
            return 1
        if left is None or right is None or symbol not in _BINARY:
            return None
        try:
            return _BINARY[symbol](left, right)
        except (ZeroDivisionError, ValueError):
            return None


def _number(literal: str) -> int | None:
    if not (match := _INTEGER.fullmatch(literal.lower().replace("'", ""))):
        return None
    sign, digits = match.groups()
    if re.fullmatch(r"0\d+", digits):
        return int(sign + digits, 8) if max(digits) < "8" else None
    return int(sign + digits, 0)
