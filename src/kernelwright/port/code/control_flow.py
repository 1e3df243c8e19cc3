"""The arms of `if`, `?:` and `switch` that a piece of code lies in."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from kernelwright.port.code.syntax import ancestors, is_within, kind, part, text

LOOPS = ("for_statement", "while_statement", "do_statement")
_JUMPS = ("return_statement", "continue_statement", "break_statement", "goto_statement")


@dataclass(frozen=True)
class Arm:
    branch: Node
    body: Node

    @property
    def condition(self) -> Node | None:
        return condition_of(self.branch)

    @property
    def is_first(self) -> bool:
        """Whether it is the arm for which the condition holds."""
        return self.body == part(self.branch, "consequence")

    @property
    def ends_in_a_jump(self) -> bool:
        """Whether threads that take it skip what follows the branch."""
        last = self.body
        while last.type in ("compound_statement", "else_clause") and last.named_children:
            last = last.named_children[-1]
        return last.type in _JUMPS


def arms_around(node: Node) -> Iterator[Arm]:
    """The innermost first. An `if constexpr` is no branch."""
    inner = node
    for outer in ancestors(node):
        if outer.type in ("function_definition", "lambda_expression"):
            return
        if outer.type in ("if_statement", "conditional_expression"):
            is_constant = any(child.type == "constexpr" for child in outer.children[:2])
            if inner != part(outer, "condition") and not is_constant:
                yield Arm(outer, inner)
        elif inner.type == "case_statement" and outer.parent:
            yield Arm(outer.parent, inner)
        inner = outer


def arms_without(node: Node, other: Node) -> list[Arm]:
    """Those that hold the node and not the other."""
    return [arm for arm in arms_around(node) if not is_within(other, arm.body)]


def condition_of(statement: Node) -> Node | None:
    condition = part(statement, "condition")
    return part(condition, "value") if kind(condition) == "condition_clause" else condition


def counter_of(loop: Node) -> tuple[str, Node | None]:
    """The variable that a `for` declares, and its first value. The name is empty if there is none."""
    declarator = part(part(loop, "initializer"), "declarator")
    return text(part(declarator, "declarator")), part(declarator, "value")
