"""Whether the conditions around a piece of Python let it run on ROCm."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from enum import IntEnum
from functools import lru_cache

from kernelwright.port.triton.values import bindings
from kernelwright.project.python_file import PythonFile, last_name

_AMD = re.compile(r"hip|rocm|amd")
_VENDOR = re.compile(
    r"hip|rocm|amd|gfx\w*|[cr]dna\d?|cuda|nv|nvidia|sm\d+|ampere|hopper|blackwell|xpu|npu|intel"
    r"|vendor|backend|arch|warpsize"
)
# These hold on ROCm too.
_OF_ANY_GPU = re.compile(r"torch\.cuda\b|\.is_cuda\b(?!\()|\.type [=!]= 'cuda'")
# Some of AMD's GPUs pass such a test, and others do not.
_CAPABILITY = re.compile(r"capability|major")


class Reach(IntEnum):
    """Code whose condition asks for the vendor, and is not known to hold, is taken for NEVER."""

    NEVER = 0
    MAYBE = 1
    ALWAYS = 2


def reach_within(file: PythonFile, node: ast.AST) -> Reach:
    """Once the function around it has been called."""
    return min((each for n in file.lineage(node) for each in _steps(file, n)), default=Reach.ALWAYS)


@lru_cache(maxsize=4096)
def asks_for_vendor(file: PythonFile, node: ast.AST) -> bool:
    """Whether it, or a variable that it reads, names a maker or a kind of GPU."""
    pending, seen = [node], {node}
    while pending:
        each = pending.pop()
        if any(map(_VENDOR.fullmatch, _words(each))):
            return True
        names = (name for name in ast.walk(each) if isinstance(name, ast.Name))
        values = {b.value for name in names for b in bindings(file, name) if b.value} - seen
        seen |= values
        pending += values
    return False


def _steps(file: PythonFile, node: ast.AST) -> Iterator[Reach]:
    """For each condition on the way from its parent to the node."""
    parent = file.parents[node]
    match parent:
        case ast.If() | ast.While() if node is not parent.test:
            yield _branch(file, parent.test, holds=node in parent.body)
        case ast.IfExp() if node is not parent.test:
            yield _branch(file, parent.test, holds=node is parent.body)
        case ast.BoolOp(operator, values) if isinstance(node, ast.expr) and node in values:
            holds = isinstance(operator, ast.And)
            yield from (_branch(file, test, holds=holds) for test in values[: values.index(node)])
        case ast.ListComp() | ast.GeneratorExp() | ast.SetComp():
            tests = (test for each in parent.generators for test in each.ifs)
            yield from (_branch(file, test, holds=True) for test in tests)
        case ast.Try() if parent.handlers and node in parent.body:
            yield Reach.MAYBE
        case ast.ExceptHandler():
            yield Reach.NEVER if "Import" in ast.dump(parent) else Reach.MAYBE
        case ast.match_case():
            is_by_vendor = asks_for_vendor(file, parent.pattern)
            yield Reach.NEVER if is_by_vendor else Reach.MAYBE
    for test, holds in _guards_before(parent, node):
        # Other guards only refuse some inputs.
        if asks_for_vendor(file, test):
            yield _branch(file, test, holds=holds)
        elif any(map(_CAPABILITY.fullmatch, _words(test))):
            yield Reach.MAYBE


def _guards_before(parent: ast.AST, node: ast.AST) -> Iterator[tuple[ast.expr, bool]]:
    """The tests of earlier assertions and early exits, each with the outcome that goes on."""
    for mark in getattr(parent, "decorator_list", ()):
        if isinstance(mark, ast.Call) and last_name(mark.func).lower() == "skipif":
            yield from ((test, False) for test in mark.args[:1])
    blocks = (getattr(parent, name, None) for name in ("body", "orelse"))
    block = next((each for each in blocks if isinstance(each, list) and node in each), [node])
    for statement in block[: block.index(node)]:
        match statement:
            case ast.Assert(test):
                yield test, True
            case ast.Expr(ast.Call(function, [test, *_])) if last_name(function) == "static_assert":
                yield test, True
            case ast.If(test, body) if _leaves(body[-1]):
                yield test, False


def _leaves(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(ast.Call(function)):
            return last_name(function) in ("exit", "skip", "skipTest")
    return isinstance(statement, ast.Return | ast.Raise | ast.Continue | ast.Break)


def _branch(file: PythonFile, test: ast.expr, *, holds: bool) -> Reach:
    if (truth := _on_rocm(test)) is not None:
        return Reach.ALWAYS if truth == holds else Reach.NEVER
    return Reach.NEVER if asks_for_vendor(file, test) else Reach.MAYBE


def _on_rocm(test: ast.expr) -> bool | None:
    """The outcome of a plain test for ROCm, such as `not is_hip()`. None for any other."""
    match test:
        case ast.UnaryOp(ast.Not(), inner) | ast.Compare(inner, [ast.Is()], [ast.Constant(None)]):
            truth = _on_rocm(inner)
            return None if truth is None else not truth
        case ast.Compare(inner, [ast.IsNot()], [ast.Constant(None)]) | ast.Call(inner, []):
            return _on_rocm(inner)
    words = last_name(test).lower().strip("_").removeprefix("is_")
    return True if _AMD.fullmatch(words) else None


def _words(node: ast.AST) -> list[str]:
    try:
        text = ast.unparse(node)
    except RecursionError:
        return []
    text = _OF_ANY_GPU.sub("", text).lower().replace("warp_size", "warpsize")
    return re.findall(r"[a-z0-9]+", text)
