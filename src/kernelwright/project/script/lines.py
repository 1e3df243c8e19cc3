"""Finds the lines of a setup.py or build.py that a finding is about, given its text.

Python's own parser is enough for that, and costs a build no import.
"""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import lru_cache

_LOADERS = ("load", "load_inline")
_LOOPS = (ast.For, ast.While, ast.ListComp, ast.DictComp, ast.SetComp, ast.GeneratorExp)
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)
_Pattern = Callable[[ast.expr], bool]


def cuda_test(script: str) -> int | None:
    """The first use of something that a ROCm machine lacks."""
    nodes = _expressions(script)
    # "nvcc" is also the key under which torch takes hipcc's flags.
    keys = {key for node in nodes if isinstance(node, ast.Dict) for key in node.keys}
    keys |= {
        node.slice
        for node in nodes
        if isinstance(node, ast.Subscript) and _text(node.slice) == "nvcc"
    }
    return min((n.lineno for n in nodes if n not in keys and _needs_cuda(n)), default=None)


def gpu_test(script: str) -> int | None:
    """The first place that asks whether there is a GPU."""
    return _first(script, lambda node: _is_member(node, "cuda", "is_available", "device_count"))


def string_with(script: str, pattern: str) -> int | None:
    return _first(script, lambda node: bool(re.search(pattern, _text(node))))


def option_named(script: str, name: str, call_line: int | None = None) -> int | None:
    """A string with this option, or else an argument of this name. Given a line, in a call there."""
    nodes = _nodes(script)
    if call_line:
        calls = (n for n in nodes if isinstance(n, ast.Call) and call_line in _lines_of(n))
        nodes = [node for call in calls for node in ast.walk(call)]
    pattern = re.compile(r"(^|\s)" + re.escape(name))
    strings = [n.lineno for n in nodes if isinstance(n, ast.expr) and pattern.search(_text(n))]
    arguments = (n.lineno for n in nodes if isinstance(n, ast.keyword) and n.arg == name)
    return min(strings or arguments, default=None)


def leading_to_load(scripts: Iterable[str], known: Iterable[str]) -> set[str]:
    """The `known` functions, those that call `load`, and all that call any of these, by name."""
    callers: dict[str, set[str]] = {}
    pending = list(known)
    for function in (n for each in scripts for n in _nodes(each) if isinstance(n, ast.FunctionDef)):
        for call in (node for node in ast.walk(function) if isinstance(node, ast.Call)):
            callers.setdefault(_last_name(call.func), set()).add(function.name)
            pending += [function.name] if _is_load(call) else []
    found = set()
    while pending:
        # Every class has an `__init__`.
        if (name := pending.pop()) not in found and not name.startswith("__"):
            found.add(name)
            pending += callers.get(name, ())
    return found


def loads(script: str) -> list[int]:
    """Where each call of torch's `load` or `load_inline`, or of ours, starts."""
    return sorted(node.lineno for node in _expressions(script) if _is_load(node))


def end_of_loading(script: str) -> int | None:
    """The last line of the last call of `load` that is in no function or class."""
    module = parsed(script)
    # Other libraries have a `load` too, such as for a checkpoint.
    is_imported = any(
        isinstance(node, ast.ImportFrom)
        and re.search(r"cpp_extension$|^kernelwright$", node.module or "")
        and any(alias.name in (*_LOADERS, "*") for alias in node.names)
        for node in ast.walk(module)
    )
    pending: list[ast.AST] = [module]
    ends = []
    for node in pending:
        if not isinstance(node, _DEFINITIONS):
            pending += ast.iter_child_nodes(node)
        if isinstance(node, ast.Call) and _is_load(node):
            ends += (
                [node.end_lineno or 0]
                if is_imported or isinstance(node.func, ast.Attribute)
                else []
            )
    return max(ends, default=None)


def calls_of(script: str, names: Collection[str]) -> list[int]:
    calls = (node for node in _expressions(script) if isinstance(node, ast.Call))
    return sorted(call.lineno for call in calls if _last_name(call.func) in names)


def loops(script: str) -> list[range]:
    """The lines of each loop or comprehension."""
    return [_lines_of(node) for node in _nodes(script) if isinstance(node, _LOOPS)]


def _lines_of(node: ast.expr | ast.stmt) -> range:
    return range(node.lineno, (node.end_lineno or node.lineno) + 1)


def _is_load(node: ast.expr) -> bool:
    if not isinstance(node, ast.Call):
        return False
    if isinstance(node.func, ast.Name):
        return node.func.id in _LOADERS
    return any(
        _is_member(node.func, owner, *_LOADERS) for owner in ("cpp_extension", "kernelwright")
    )


def _needs_cuda(node: ast.expr) -> bool:
    return (
        _last_name(node) == "CUDA_HOME"
        or _is_member(node, "version", "cuda")
        or bool(re.match(r"(\S*/)?nvcc(\s|$)|CUDA_HOME$|\+?cu$", _text(node)))
    )


def _is_member(node: ast.expr, owner: str, *names: str) -> bool:
    return (
        isinstance(node, ast.Attribute) and node.attr in names and _last_name(node.value) == owner
    )


def _last_name(node: ast.expr) -> str:
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else ""


def _text(node: ast.expr) -> str:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""


def _first(script: str, pattern: _Pattern) -> int | None:
    return min((node.lineno for node in _expressions(script) if pattern(node)), default=None)


def _expressions(script: str) -> list[ast.expr]:
    return [node for node in _nodes(script) if isinstance(node, ast.expr)]


@lru_cache(maxsize=8)
def _nodes(script: str) -> Sequence[ast.AST]:
    return list(ast.walk(parsed(script)))


def parsed(script: str) -> ast.Module:
    """Empty if the script does not parse, which running it reports."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(script.encode(errors="replace").decode())
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ast.Module([], [])
