"""The places where a source file indexes a `__shared__`, `__device__` or `__constant__` array.

Only an index on the array's own name counts, since a pointer may lead to any array.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from tree_sitter import Node

from kernelwright.cpp.parser import captured, parse, text

_MAY_HAVE_ARRAYS = re.compile(rb"__shared__|__constant__|__device__[^;(){}]*\[")
_ATOMIC = re.compile(
    r"(atomic|(unsafe|safe|gpu)Atomic)(Add|Sub|Min|Max|And|Or|Xor|Inc|Dec|Exch|CAS)(_block|_system)?"
)
_DECLARED = """[
    (_ declarator: [(identifier) (field_identifier)] @it)
    (reference_declarator [(identifier) (field_identifier)] @it)
    (parenthesized_declarator (identifier) @it)
    (structured_binding_declarator (identifier) @it)
    (lambda_capture_initializer left: (identifier) @it)
    (preproc_def name: (identifier) @it)
]"""


class Array(NamedTuple):
    name: str
    space: Literal["shared", "dynamic", "global"]
    rank: int
    # The bytes of the file in which the name means this array.
    scope: range


class Use(NamedTuple):
    """An access, at the line and column that clang gives to its instruction."""

    line: int
    column: int
    action: str


def array_uses(code: bytes) -> dict[Use, Array]:
    if not _MAY_HAVE_ARRAYS.search(code):
        return {}
    root = parse(code)
    declared: dict[str, list[Node]] = {}
    for name in captured(root, _DECLARED):
        declared.setdefault(text(name), []).append(name)
    arrays = {word: list(_arrays_among(names)) for word, names in declared.items()}
    return {
        use: array
        for name in captured(root, "(subscript_expression argument: (identifier) @it)")
        for array in arrays.get(text(name), ())
        if name.start_byte in array.scope
        for use in _uses(name, array.rank)
    }


def _arrays_among(names: list[Node]) -> Iterator[Array]:
    """Of the declarations of one name, the arrays that no other one hides anywhere."""
    for name in names:
        array = _declared_array(name)
        if array and sum(each.start_byte in array.scope for each in names) == 1:
            yield array


def _declared_array(name: Node) -> Array | None:
    declarator, rank = _outermost(name, "array_declarator")
    declaration = _outermost(declarator, "init_declarator")[0].parent
    if not rank or not declaration or declaration.type != "declaration":
        return None
    scope = declaration.parent
    while scope and scope.type.startswith("preproc_"):
        scope = scope.parent
    if not scope or scope.is_error:
        return None
    words = {text(child) for child in declaration.children}
    span = range(name.start_byte, scope.end_byte)
    if "__shared__" in words:
        return Array(text(name), "dynamic" if "extern" in words else "shared", rank, span)
    is_global = words & {"__device__", "__constant__"} and scope.type != "compound_statement"
    return Array(text(name), "global", rank, span) if is_global else None


def _outermost(node: Node, kind: str) -> tuple[Node, int]:
    """The last of the nodes of this kind that start with it, and how many there are."""
    count = 0
    while (outer := node.parent) and outer.type == kind and outer.start_byte == node.start_byte:
        node, count = outer, count + 1
    return node, count


def _uses(name: Node, rank: int) -> Iterator[Use]:
    element, indices = _outermost(name, "subscript_expression")
    outer = element.parent
    # With more indices than that, the elements are pointers.
    if indices != rank or not outer:
        return
    operator = outer.child_by_field_name("operator")
    is_changed = outer.type == "update_expression" or (
        outer.type == "assignment_expression" and outer.start_byte == element.start_byte
    )
    if operator and is_changed:
        yield _use(operator, "store")
        if operator.type != "=":
            yield _use(operator, "load")
    elif text(operator) == "&" and outer.type == "pointer_expression":
        yield from _atomic_use(outer)
    # A copy of what `a[i] > 0 ? x : y` chooses has the position of `a`.
    elif not _outermost(_outermost(element, "binary_expression")[0], "conditional_expression")[1]:
        yield _use(name, "load")


def _atomic_use(address: Node) -> Iterator[Use]:
    call = address.parent.parent if address.parent and not address.prev_named_sibling else None
    function = call.child_by_field_name("function") if call else None
    if function and _ATOMIC.fullmatch(text(function)):
        yield _use(function, "atomic")


def _use(node: Node, action: str) -> Use:
    line, column = node.start_point
    return Use(line + 1, column + 1, action)
