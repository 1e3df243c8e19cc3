"""Finds the calls of torch's `load` and `load_inline`, and of ours, that a run has not shown."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable

from kernelwright.base.graphs import reachable
from kernelwright.project.python_file import PythonFile, last_name, lines_of, parsed

# Many other libraries have a `load` too.
_LOADER = re.compile(r"(.*\bcpp_extension|kernelwright)\.(load|load_inline|\*)")


def has_loader(text: str) -> bool:
    """Whether the Python file imports or names one."""
    if not re.search("cpp_extension|kernelwright", text):
        return False
    file = parsed(text)
    return any(map(_LOADER.fullmatch, (*file.imports.values(), *map(file.name_of, file.nodes))))


def is_load(file: PythonFile, node: ast.AST) -> bool:
    """A bare name counts, as `import *` or an assignment may have bound it."""
    name = file.name_of(node.func) if isinstance(node, ast.Call) else ""
    return name in ("load", "load_inline") or bool(_LOADER.fullmatch(name))


def end_of_loading(file: PythonFile) -> int | None:
    """The last line of the last such call that is in no function."""
    calls = (each for each in file.every(ast.Call) if is_load(file, each))
    return max((lines_of(each)[-1] for each in calls if not file.function_of(each)), default=None)


def leading_to_load(files: Iterable[PythonFile], known: Iterable[str]) -> set[str]:
    """The `known` functions, those that call `load`, and all that call any of these, by name."""
    callers: dict[str, set[str]] = {}
    starts = list(known)
    for file in files:
        for call in file.every(ast.Call):
            if function := file.function_of(call):
                callers.setdefault(last_name(call.func), set()).add(function.name)
                starts += [function.name] if is_load(file, call) else []
    # Every class has an `__init__`.
    found = reachable(starts, lambda name: () if name.startswith("__") else callers.get(name, ()))
    return {name for name in found if not name.startswith("__")}
