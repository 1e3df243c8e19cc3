"""Follows a variable of a Python file to what it is set to."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from kernelwright.base.graphs import grouped
from kernelwright.project.python_file import PythonFile, last_name

_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef, *_COMPREHENSIONS)


@dataclass(frozen=True)
class Binding:
    target: ast.Name | ast.arg
    # None where the text does not show it, as for a parameter.
    value: ast.expr | None
    # Whether the variable takes each item of `value` in turn.
    is_loop: bool = False


def bindings(file: PythonFile, name: ast.Name) -> list[Binding]:
    """All of the variable's, in the nearest scope that has any."""
    table = _bindings_by_scope(file)
    scopes = _scopes_around(file, name)
    return next((table[scope, name.id] for scope in scopes if (scope, name.id) in table), [])


def sources_of(file: PythonFile, node: ast.expr) -> list[ast.AST]:
    """What an expression may stand for, through variables, `if` and loops over literal lists."""
    found: list[ast.AST] = []
    pending, seen = [(node, False)], set()
    while pending:
        each, wants_items = step = pending.pop()
        if step in seen:
            continue
        seen.add(step)
        match each:
            case ast.IfExp(_, body, other):
                pending += [(body, wants_items), (other, wants_items)]
            case ast.List(items) | ast.Tuple(items) if wants_items:
                pending += ((item, False) for item in items)
            case ast.Call(function, [inner]) if last_name(function) == "constexpr":
                pending.append((inner, wants_items))
            case ast.Name() if bound := bindings(file, each):
                found += (b.target for b in bound if not b.value)
                pending += ((b.value, wants_items or b.is_loop) for b in bound if b.value)
            case _:
                # What is not a literal list is left unknown, as the name of its variable is.
                found.append(each)
    return found


def argument(call: ast.Call, name: str, position: int | None = None) -> ast.expr | None:
    given = call.args[position : position + 1] if position is not None else []
    return next(iter([*(each.value for each in call.keywords if each.arg == name), *given]), None)


def whole_number(node: ast.AST) -> int | None:
    return node.value if isinstance(node, ast.Constant) and type(node.value) is int else None


@lru_cache(maxsize=64)
def _bindings_by_scope(file: PythonFile) -> dict[tuple[ast.AST, str], list[Binding]]:
    return grouped(
        ((next(_scopes_around(file, binding.target)), name), binding)
        for name, binding in _all_bindings(file)
    )


def _scopes_around(file: PythonFile, node: ast.AST) -> Iterator[ast.AST]:
    """From the nearest to the module."""
    yield from (each for each in file.lineage(node) if isinstance(each, _SCOPES))
    yield file.module


def _all_bindings(file: PythonFile) -> Iterator[tuple[str, Binding]]:
    yield from ((each.arg, Binding(each, None)) for each in file.every(ast.arg))
    for name in (each for each in file.every(ast.Name) if isinstance(each.ctx, ast.Store)):
        match file.parents[name]:
            case ast.Assign(value=value) | ast.AnnAssign(value=value):
                yield name.id, Binding(name, value)
            case ast.For(iter=items) | ast.comprehension(iter=items):
                yield name.id, Binding(name, items, is_loop=True)
            case _:
                yield name.id, Binding(name, None)
