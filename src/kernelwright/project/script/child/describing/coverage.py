"""Notes which statements of the project's files run, and which arms of `a if test else b`."""

from __future__ import annotations

import ast
import builtins
import os
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any

_NOTE = "_kernelwright_note"


class Coverage:
    """Compiles the project's files with a call before each such place.

    Python's own tracing tells only lines apart. With `last_line`, the script's statements that
    start after that line are left out.
    """

    def __init__(self, is_own: Callable[[str], bool], script: str, last_line: int | None) -> None:
        self.is_own, self.script, self.last_line = is_own, script, last_line
        self.reached: dict[tuple[str, int, int], None] = {}
        self.real_compile: Any = compile

    def start(self) -> None:
        real_get_code = SourceFileLoader.get_code

        # Cached bytecode has neither those calls nor the edits that are being tried.
        def get_code(loader: SourceFileLoader, name: str) -> Any:
            if not self.is_marked(loader.path):
                return real_get_code(loader, name)
            return loader.source_to_code(Path(loader.path).read_bytes(), loader.path)

        SourceFileLoader.get_code = get_code  # type: ignore[assignment,method-assign]
        vars(builtins).update({"compile": self.compile, _NOTE: self.note})

    def is_marked(self, file: str) -> bool:
        return file == self.script or self.is_own(os.path.abspath(file))  # noqa: PTH100

    def compile(
        self, source: Any, filename: Any, mode: str, flags: int = 0, *more: Any, **options: Any
    ) -> Any:
        file = os.fsdecode(filename)
        is_text = isinstance(source, str | bytes) and mode == "exec" and not flags
        if is_text and file.endswith(".py") and self.is_marked(file):
            module = self.real_compile(source, file, mode, ast.PyCF_ONLY_AST, True)
            if self.last_line and file == self.script:
                module.body = [each for each in module.body if each.lineno <= self.last_line]
            source = _marked(module, os.path.realpath(file))
        # Otherwise the code would inherit this file's `from __future__`.
        options["dont_inherit"] = True
        return self.real_compile(source, filename, mode, flags, **options)

    def note(self, file: str, line: int, column: int) -> None:
        self.reached[file, line, column] = None


def _marked(module: ast.Module, file: str) -> ast.Module:
    def note(node: Any) -> ast.expr:
        place: Any = [ast.Constant(each) for each in (file, node.lineno, node.col_offset)]
        return ast.copy_location(ast.Call(ast.Name(_NOTE, ast.Load()), place, []), node)

    def with_note(statement: ast.stmt) -> list[ast.stmt]:
        if _must_be_first(statement):
            return [statement]
        return [ast.copy_location(ast.Expr(note(statement)), statement), statement]

    for node in list(ast.walk(module)):
        if isinstance(node, ast.IfExp):
            node.body, node.orelse = (
                ast.copy_location(ast.BoolOp(ast.Or(), [note(arm), arm]), arm)
                for arm in (node.body, node.orelse)
            )
        for name, block in ast.iter_fields(node):
            if isinstance(block, list) and block and isinstance(block[0], ast.stmt):
                setattr(node, name, [each for statement in block for each in with_note(statement)])
    return ast.fix_missing_locations(module)


def _must_be_first(statement: ast.stmt) -> bool:
    is_docstring = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_docstring or getattr(statement, "module", None) == "__future__"
