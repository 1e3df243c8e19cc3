"""Finds the lines of a setup.py or build.py that a finding is about.

Python's own parser is enough for that, and costs a build no import.
"""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Callable, Collection
from pathlib import Path

from kernelwright.files import read_text

_LOADERS = ("load", "load_inline")
_LOOPS = (ast.For, ast.While, ast.ListComp, ast.DictComp, ast.SetComp, ast.GeneratorExp)
_Pattern = Callable[[ast.expr], bool]


def cuda_test(script: Path) -> int | None:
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


def gpu_test(script: Path) -> int | None:
    """The first place that asks whether there is a GPU."""
    return _first(script, lambda node: _is_member(node, "cuda", "is_available", "device_count"))


def string_with(script: Path, pattern: str) -> int | None:
    return _first(script, lambda node: bool(re.search(pattern, _text(node))))


def argument_named(script: Path, name: str) -> int | None:
    calls = (node for node in _expressions(script) if isinstance(node, ast.Call))
    return min((k.lineno for call in calls for k in call.keywords if k.arg == name), default=None)


def loads(script: Path) -> list[int]:
    """Where each call of torch's `load` or `load_inline`, or of ours, starts."""
    return sorted(node.lineno for node in _expressions(script) if _is_load(node))


def calls_of(script: Path, names: Collection[str]) -> list[int]:
    calls = (node for node in _expressions(script) if isinstance(node, ast.Call))
    return sorted(call.lineno for call in calls if _last_name(call.func) in names)


def loops(script: Path) -> list[range]:
    """The lines of each loop or comprehension."""
    found = (node for node in _nodes(script) if isinstance(node, _LOOPS))
    return [range(node.lineno, (node.end_lineno or node.lineno) + 1) for node in found]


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


def _first(script: Path, pattern: _Pattern) -> int | None:
    return min((node.lineno for node in _expressions(script) if pattern(node)), default=None)


def _expressions(script: Path) -> list[ast.expr]:
    return [node for node in _nodes(script) if isinstance(node, ast.expr)]


def _nodes(script: Path) -> list[ast.AST]:
    """Empty if the script does not parse, which running it reports."""
    text = read_text(script).encode(errors="replace").decode()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []
    return list(ast.walk(tree))
