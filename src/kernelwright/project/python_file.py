"""A parsed Python file, in which to find the line that a finding is about, or the place of an edit."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from typing import TypeVar

_Node = TypeVar("_Node", bound=ast.AST)
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_NVIDIA_PROGRAM = re.compile(r"(\S*/)?(nvcc|nvidia-smi)(\s|$)")


class PythonFile:
    """It has no nodes if it does not parse, which running it reports."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.error: Exception | None = None
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                # Given bytes, Python would obey a `coding` line, and count columns in another text.
                self.module = ast.parse(text.encode(errors="replace").decode())
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            self.module, self.error = ast.Module([], []), error
        self.nodes = list(ast.walk(self.module))

    def every(self, kind: type[_Node]) -> Iterator[_Node]:
        return (node for node in self.nodes if isinstance(node, kind))

    def first_line(self, wanted: Callable[[ast.expr], object]) -> int | None:
        return min((node.lineno for node in self.every(ast.expr) if wanted(node)), default=None)

    @cached_property
    def parents(self) -> dict[ast.AST, ast.AST]:
        return {inner: node for node in self.nodes for inner in ast.iter_child_nodes(node)}

    def lineage(self, node: ast.AST) -> Iterator[ast.AST]:
        """The node, then each node around it, without the module."""
        while node is not self.module:
            yield node
            node = self.parents[node]

    def function_of(self, node: ast.AST) -> ast.FunctionDef | ast.AsyncFunctionDef | None:
        outer = self.lineage(self.parents[node])
        return next((each for each in outer if isinstance(each, _FUNCTIONS)), None)

    @cached_property
    def imports(self) -> dict[str, str]:
        """For each name that `from` or `as` binds, its dotted name."""
        names = {a.asname: a.name for n in self.every(ast.Import) for a in n.names if a.asname}
        for node in self.every(ast.ImportFrom):
            names |= {a.asname or a.name: f"{node.module}.{a.name}" for a in node.names}
        return names

    def name_of(self, node: ast.AST) -> str:
        """The dotted name of a variable or attribute, whatever it was imported as. Else empty."""
        attributes = []
        while isinstance(node, ast.Attribute):
            attributes.append(node.attr)
            node = node.value
        first = self.imports.get(node.id, node.id) if isinstance(node, ast.Name) else ""
        return ".".join([first, *reversed(attributes)])

    def is_none_on_rocm(self, node: ast.AST) -> bool:
        """Whether it is one of the usual ways to ask for CUDA's folder, version or compiler."""
        if isinstance(node, ast.Call) and len(node.args) == 1:
            call = f"{self.name_of(node.func)} {text_of(node.args[0])}"
            asks = r"shutil\.which nvcc|os\.(getenv|environ\.get) CUDA_(HOME|PATH)"
            return bool(re.fullmatch(asks, call))
        if isinstance(getattr(node, "ctx", None), ast.Store):
            return False
        names = r"torch\.version\.cuda|(.*cpp_extension\.)?CUDA_HOME"
        return bool(re.fullmatch(names, self.name_of(node)))

    def needs_cuda(self, node: ast.AST) -> bool:
        """Whether it names something that a ROCm machine lacks."""
        text = text_of(node)
        # "nvcc" is also the key under which torch takes hipcc's flags.
        if text == "nvcc" and isinstance(self.parents[node], ast.Dict | ast.Subscript):
            return False
        is_word = text in ("CUDA_HOME", "cu", "+cu") or _NVIDIA_PROGRAM.match(text)
        return bool(is_word) or self.is_none_on_rocm(node)


@lru_cache(maxsize=16)
def parsed(text: str) -> PythonFile:
    return PythonFile(text)


def text_of(node: ast.AST) -> str:
    """A string's text, or the literal that starts a computed one, as in `"-arch=" + name`.

    Each field of an f-string becomes `{}`. Empty for any other node.
    """
    match node:
        case ast.Constant(value=str(text)):
            return text
        case ast.JoinedStr(values=parts):
            return "".join(text_of(part) or "{}" for part in parts)
        case ast.Call(func=ast.Attribute(value=start, attr="format")):
            return text_of(start)
    while isinstance(node, ast.BinOp) and isinstance(node.left, ast.BinOp):
        node = node.left
    return text_of(node.left) if isinstance(node, ast.BinOp) else ""


def last_name(node: ast.AST) -> str:
    """`c` of `a.b.c`."""
    return getattr(node, "attr", "") or getattr(node, "id", "")


def lines_of(node: ast.expr | ast.stmt) -> range:
    return range(node.lineno, (node.end_lineno or node.lineno) + 1)
