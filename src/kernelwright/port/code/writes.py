"""Where a function changes one of its variables."""

from __future__ import annotations

from collections.abc import Iterator

from tree_sitter import Node

from kernelwright.port.code.control_flow import LOOPS
from kernelwright.port.code.file import File, Function, Variable
from kernelwright.port.code.syntax import ancestors, is_within, kind, part, text


def writes_reaching(
    file: File, function: Function, variable: Variable, use: Node
) -> Iterator[Node]:
    """The assignments that may give the variable its value there, and what takes its address."""
    is_pointer = kind(variable.name.parent) == "pointer_declarator"
    loop = next((each for each in reversed([*ancestors(use)]) if each.type in LOOPS), None)
    names = file.nodes(text(use), variable.name.end_byte, function.end)
    writes = [
        write
        for name in names
        if (write := write_of(name, through_elements=not is_pointer))
        and (write.end_byte <= use.start_byte or is_within(write, loop))
        and file.variable(name) == variable
    ]
    last = max((w.start_byte for w in writes if replaces_it_before(w, use)), default=0)
    yield from (write for write in writes if write.start_byte >= last)


def write_of(name: Node, *, through_elements: bool) -> Node | None:
    """The expression that changes the variable which is named here, or lets other code do so."""
    target = name
    for outer in ancestors(name):
        if outer.type in ("subscript_expression", "field_expression"):
            if not through_elements or part(outer, "argument") != target:
                return None
            target = outer
            continue
        is_assigned = outer.type == "assignment_expression" and part(outer, "left") == target
        is_address = outer.type == "pointer_expression" and kind(part(outer, "operator")) == "&"
        is_exposed = is_address and target == name
        return outer if is_assigned or is_exposed or outer.type == "update_expression" else None
    return None


def replaces_it_before(write: Node, use: Node) -> bool:
    """Whether it sets the whole variable, and every way to the use passes it."""
    is_plain = kind(part(write, "operator")) == "=" and kind(part(write, "left")) == "identifier"
    block = write.parent.parent if write.parent else None
    is_on_the_way = kind(block) == "compound_statement" and is_within(use, block)
    return is_plain and is_on_the_way and write.end_byte <= use.start_byte
