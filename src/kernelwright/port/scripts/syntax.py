"""A parsed Python file: each node's parent, text and position."""

from __future__ import annotations

import ast
import re
import warnings
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import TypeVar

import libcst as cst
from libcst.metadata import ByteSpanPositionProvider, MetadataWrapper

Node = cst.CSTNode
_N = TypeVar("_N", bound=Node)
STRINGS = (cst.SimpleString, cst.ConcatenatedString, cst.FormattedString)
_DEEPEST = 200


class Tree(cst.CSTVisitor):
    """Raises SyntaxError, or RecursionError for a file that is nested too deep."""

    def __init__(self, text: str) -> None:
        self.data = text.encode(errors="surrogateescape")
        # Neither parser takes bytes that are not UTF-8. One letter each keeps the offsets.
        text = re.sub("[\udc80-\udcff]", "x", text)
        self.module = _parse(text)
        # libcst finds offsets by printing the tree, which loses some rare white space.
        self.has_exact_offsets = self.module.code == text
        if not self.has_exact_offsets:
            self.data = self.module.code.encode()
        wrapper = MetadataWrapper(self.module, unsafe_skip_copy=True)
        self._spans = wrapper.resolve(ByteSpanPositionProvider)
        self._line_starts = [0, *(match.end() for match in re.finditer(b"\n", self.data))]
        self.nodes: list[Node] = []
        self._parents: dict[Node, Node] = {}
        self._path: list[Node] = [self.module]
        for statement in self.module.body:
            statement.visit(self)

    def on_visit(self, node: Node) -> bool:
        self.nodes.append(node)
        self._parents[node] = self._path[-1]
        self._path.append(node)
        return True

    def on_leave(self, original_node: Node) -> None:
        self._path.pop()

    def on_visit_attribute(self, node: Node, attribute: str) -> None:
        """The base class looks for a method for each attribute, which doubles the time."""

    def on_leave_attribute(self, original_node: Node, attribute: str) -> None:
        pass

    def every(self, kind: type[_N]) -> Iterator[_N]:
        return (node for node in self.nodes if type(node) is kind)

    def parent(self, node: Node) -> Node:
        return self._parents.get(node, self.module)

    def lineage(self, node: Node) -> Iterator[Node]:
        """The node, then each node around it."""
        while node is not self.module:
            yield node
            node = self._parents[node]

    def enclosing(self, node: Node, kind: type[_N]) -> _N | None:
        return next((each for each in self.lineage(node) if isinstance(each, kind)), None)

    def statement(self, node: Node) -> Node:
        kinds = (cst.SimpleStatementLine, cst.BaseCompoundStatement)
        return next(each for each in self.lineage(node) if isinstance(each, kinds))

    def span(self, node: Node) -> tuple[int, int]:
        """Byte offsets, without the parentheses around an expression."""
        if isinstance(node, cst.SimpleStatementLine):
            return self.span(node.body[0])[0], self.span(node.body[-1])[1]
        span = self._spans[node]
        return span.start, span.start + span.length

    def outer_span(self, node: cst.BaseExpression) -> tuple[int, int]:
        if node.lpar:
            return self.span(node.lpar[0])[0], self.span(node.rpar[-1])[1]
        return self.span(node)

    def between(self, start: int, end: int) -> str:
        return self.data[start:end].decode(errors="surrogateescape")

    def text(self, node: Node) -> str:
        return self.between(*self.span(node))

    def line(self, node: Node) -> int:
        return bisect_right(self._line_starts, self.span(node)[0])

    def line_start(self, offset: int) -> int:
        return self._line_starts[bisect_right(self._line_starts, offset) - 1]

    def line_end(self, offset: int) -> int:
        following = bisect_right(self._line_starts, offset)
        is_last = following == len(self._line_starts)
        return len(self.data) if is_last else self._line_starts[following] - 1


def _parse(text: str) -> cst.Module:
    # libcst's parser overflows the C stack on very deep input, where Python's raises an error.
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            pending: list[tuple[ast.AST, int]] = [(ast.parse(text), 0)]
    except MemoryError:
        raise RecursionError from None
    except ValueError as error:
        raise SyntaxError(str(error)) from None
    while pending:
        node, depth = pending.pop()
        depth += len(node.values) if isinstance(node, ast.BoolOp) else 1
        if depth > _DEEPEST:
            raise RecursionError
        pending += ((child, depth) for child in ast.iter_child_nodes(node))
    try:
        return cst.parse_module(text)
    except (cst.ParserSyntaxError, cst.CSTValidationError) as error:
        raise SyntaxError(str(error).partition("\n")[0]) from None


def last_name(node: Node | None) -> str:
    """`c` of `a.b.c` or `a.b.c()`."""
    if isinstance(node, cst.Call):
        node = node.func
    if isinstance(node, cst.Attribute):
        node = node.attr
    return node.value if isinstance(node, cst.Name) else ""


def string_of(node: Node | None) -> str:
    """A string literal's text as written, with `{}` for each field. Empty for any other node."""
    if isinstance(node, cst.SimpleString):
        return node.raw_value
    if isinstance(node, cst.ConcatenatedString):
        return string_of(node.left) + string_of(node.right)
    if isinstance(node, cst.FormattedString):
        return "".join(
            part.value if isinstance(part, cst.FormattedStringText) else "{}" for part in node.parts
        )
    return ""


def leading_string(node: Node | None) -> Node | None:
    """The literal that starts a computed string, such as `"-arch=" + name` or `"%s" % name`."""
    if isinstance(node, cst.BinaryOperation):
        return leading_string(node.left)
    if isinstance(node, cst.Call) and isinstance(node.func, cst.Attribute):
        return leading_string(node.func.value) if last_name(node) == "format" else None
    return node if isinstance(node, STRINGS) else None


def only_action(statement: Node) -> Node | None:
    """The one thing that a line does: its assignment, call, `raise` and so on."""
    if isinstance(statement, cst.SimpleStatementLine) and len(statement.body) == 1:
        statement = statement.body[0]
    if isinstance(statement, cst.Expr):
        return statement.value
    return statement if isinstance(statement, cst.BaseSmallStatement) else None


def is_fatal(statement: Node) -> bool:
    action = only_action(statement)
    is_exit = isinstance(action, cst.Call) and last_name(action) in ("exit", "quit")
    return is_exit or isinstance(action, cst.Raise)


def else_branch(node: cst.If) -> Sequence[Node]:
    if isinstance(node.orelse, cst.Else):
        return node.orelse.body.body
    return [node.orelse] if node.orelse else []


def bound_names(target: Node) -> list[str] | None:
    """The variables that a target sets. None if it sets an item or attribute."""
    if isinstance(target, cst.Name):
        return [target.value]
    if isinstance(target, cst.Tuple | cst.List):
        each = [bound_names(element.value) for element in target.elements]
        return None if None in each else [name for names in each for name in names or ()]
    return None
