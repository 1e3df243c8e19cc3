"""Reads the statement at which a test failed, to see whether a comparison decided that."""

from __future__ import annotations

import ast
import linecache
import traceback
from collections.abc import Iterator
from types import FrameType

_LIBRARIES = (
    *("unittest", "_pytest", "torch", "numpy", "triton"),
    *("kernelwright_device", "kernelwright_triton"),
)


def is_failed_check(error: BaseException) -> bool:
    """Whether the test itself rejected a result, as opposed to an error in some call."""
    if isinstance(error, AssertionError | SystemExit) or type(error).__name__ == "Failed":
        return True
    frames = list(traceback.walk_tb(error.__traceback__))
    return bool(frames) and not _is_library(frames[-1][0]) and _raises(*frames[-1])


def deciding_op(error: BaseException) -> str | None:
    """The one comparison of torch's in the condition that failed, if there is just one."""
    frames = [each for each in traceback.walk_tb(error.__traceback__) if not _is_library(each[0])]
    calls = (
        [node for node in _condition(*frames[-1]) if isinstance(node, ast.Call)] if frames else []
    )
    ops = [op for call in calls if (op := _op_of(call))]
    return ops[0] if len(ops) == 1 else None


def _is_library(frame: FrameType) -> bool:
    package = frame.f_globals.get("__name__", "").partition(".")[0]
    return package in _LIBRARIES


def _op_of(call: ast.Call) -> str | None:
    if not isinstance(call.func, ast.Attribute) or ast.unparse(call.func.value) in ("np", "numpy"):
        return None
    if call.func.attr != "all":
        return call.func.attr if call.func.attr in ("allclose", "equal") else None
    operand = call.args[0] if call.args else call.func.value
    if isinstance(operand, ast.Compare):
        is_eq = isinstance(operand.ops[0], ast.Eq)
        # A comparison with a number is another op.
        return "eq" if is_eq and not isinstance(operand.comparators[0], ast.Constant) else None
    return "eq" if getattr(getattr(operand, "func", None), "attr", "") == "eq" else None


def _enclosing(frame: FrameType, line: int) -> list[ast.stmt]:
    """The statements that hold the line, the innermost last."""
    tree = ast.parse("".join(linecache.getlines(frame.f_code.co_filename)))
    statements = (node for node in ast.walk(tree) if isinstance(node, ast.stmt))
    return [each for each in statements if each.lineno <= line <= (each.end_lineno or 0)]


def _raises(frame: FrameType, line: int) -> bool:
    return any(isinstance(each, ast.Raise) for each in _enclosing(frame, line))


def _condition(frame: FrameType, line: int) -> Iterator[ast.AST]:
    """The nodes of the expression that failed, and of what its names were last set to."""
    enclosing = _enclosing(frame, line)
    if not enclosing:
        return
    *outer, statement = enclosing
    condition: ast.AST = statement
    if isinstance(statement, ast.Assert):
        condition = statement.test
    elif outer and isinstance(outer[-1], ast.If) and "assert" not in ast.unparse(statement).lower():
        condition = outer[-1].test
    yield from ast.walk(condition)
    names = {node.id for node in ast.walk(condition) if isinstance(node, ast.Name)}
    scope = outer[0] if outer else ast.parse("".join(linecache.getlines(frame.f_code.co_filename)))
    earlier = (n for n in ast.walk(scope) if isinstance(n, ast.Assign) and n.lineno < line)
    values = {ast.unparse(n.targets[0]): n.value for n in sorted(earlier, key=lambda n: n.lineno)}
    for name in names & values.keys():
        # A tensor among the names may have been made with any comparison.
        if isinstance(frame.f_locals.get(name), bool):
            yield from ast.walk(values[name])
