"""Ways to move about in the trees of tree-sitter's CUDA parser."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache

from tree_sitter import Node

from kernelwright.cpp.parser import captured as captured
from kernelwright.cpp.parser import parse as parse
from kernelwright.cpp.parser import text as text
from kernelwright.port.model import Edit

# No rule looks further up than this, so that a deep expression costs no more than its size.
_MAX_ANCESTORS = 40
# Finding a node costs as much as its depth. The deepest real code that was tried has 1,700 levels.
MAX_DEPTH = 5000
_CONSTANT_PLACES = (
    *("template_argument_list", "template_parameter_list", "static_assert_declaration"),
    *("launch_bounds", "enumerator", "bitfield_clause", "alignas_qualifier"),
)
# In `return ::a` and `b > ::a` the name is the global one.
_OWNER = re.compile(rb"(?:(\b(?!return\b)\w+|>(?=:))\s*::|(\.|->))\s*(?:template\s+)?$")
_CONSTANT_PARTS = {"array_declarator": "size", "case_statement": "value"}


def part(node: Node | None, name: str) -> Node | None:
    return node.child_by_field_name(name) if node else None


def kind(node: Node | None) -> str:
    return node.type if node else ""


def ancestors(node: Node) -> Iterator[Node]:
    for _ in range(_MAX_ANCESTORS):
        if (parent := _parent(node)) is None:
            return
        yield (node := parent)


def enclosing(node: Node, *types: str) -> Node | None:
    return next((each for each in ancestors(node) if each.type in types), None)


@lru_cache(maxsize=4096)
def _parent(node: Node) -> Node | None:
    """tree-sitter finds a parent by walking down from the root, and neighbours share theirs."""
    return node.parent


def too_deep(root: Node) -> Node | None:
    """A node that lies too deep. Each token of a stretch that does not parse counts as a level."""
    pending = [(root, MAX_DEPTH)]
    while pending:
        node, left = pending.pop()
        left -= node.child_count if node.is_error else 1
        if left < 0:
            return node
        if node.descendant_count > left:
            pending += [(child, left) for child in node.children]
    return None


def is_within(node: Node, outer: Node | None) -> bool:
    return outer is not None and outer.start_byte <= node.start_byte < outer.end_byte


def without_brackets(node: Node) -> Node:
    while node.type == "parenthesized_expression" and node.named_child_count == 1:
        node = node.named_children[0]
    return node


def whole_name(name: Node) -> Node:
    """A name with its template arguments, and the namespaces or the object before it."""
    for parent in ancestors(name):
        if name not in (part(parent, "name"), part(parent, "field")) or parent.type not in (
            *("qualified_identifier", "field_expression"),
            *("template_function", "template_method", "template_type"),
        ):
            break
        name = parent
    return name


def owner_before(code: bytes, start: int) -> str:
    """The namespace or class before a name, read from the text, as code may not parse.

    `>` stands for an instance of a template, and a dot for any object. Empty if there is none.
    """
    found = _OWNER.search(code, max(start - 100, 0), start)
    return "" if found is None else "." if found[2] else found[1].decode()


def call_of(name: Node) -> Node | None:
    """The call in which this name is the function."""
    callee = whole_name(name)
    call = callee.parent
    return call if kind(call) == "call_expression" and part(call, "function") == callee else None


def arguments(node: Node | None) -> list[Node]:
    """Those of a call, or of a template."""
    listed = part(node, "arguments")
    return listed.named_children if listed else []


def qualifiers_of(declaration: Node) -> set[str]:
    return {text(each) for each in declaration.children if each.type == "type_qualifier"}


def needs_constant(node: Node) -> bool:
    """Whether the expression that holds this node must be known when compiling."""
    inner = node
    for outer in ancestors(node):
        if outer.type in ("compound_statement", "sizeof_expression", "decltype"):
            return False
        if outer.type in _CONSTANT_PLACES or inner == part(
            outer, _CONSTANT_PARTS.get(outer.type, "-")
        ):
            return True
        if outer.type in ("declaration", "field_declaration"):
            return "constexpr" in qualifiers_of(outer)
        if outer.type == "condition_clause":
            return kind(outer.prev_sibling) == "constexpr"
        inner = outer
    return False


def replace(node: Node, new: str) -> Edit:
    return Edit(node.start_byte, node.end_byte, new)


def before(node: Node, new: str) -> Edit:
    return Edit(node.start_byte, node.start_byte, new)


def after(node: Node, new: str) -> Edit:
    return Edit(node.end_byte, node.end_byte, new)
