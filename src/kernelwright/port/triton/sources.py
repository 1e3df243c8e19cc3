"""The project's Python files that use Triton, and which of their functions ROCm reaches."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path

from kernelwright.base.checks import Code, Finding
from kernelwright.base.graphs import grouped
from kernelwright.port.model import Problem
from kernelwright.port.tree import Tree
from kernelwright.port.triton.conditions import Reach, reach_within
from kernelwright.project.python_file import PythonFile, last_name
from kernelwright.project.python_kernels import TRITON_JIT, PythonKernels

_Definition = ast.FunctionDef | ast.ClassDef
# Tests break rules on purpose, and choose their GPUs in ways of their own.
_TESTS = re.compile(r"(^|/)tests?/")
_MAX_CALLERS = 20


@dataclass(frozen=True)
class TritonSources:
    tree: Tree
    _files: dict[Path, PythonFile] = field(default_factory=dict)
    _paths: dict[PythonFile, Path] = field(default_factory=dict)
    _reaches: dict[ast.AST, Reach] = field(default_factory=dict)

    @cached_property
    def texts(self) -> dict[Path, str]:
        """Those of the files that name Triton."""
        return {path: text for path, text in self._python.items() if "triton" in text}

    def files_with(self, pattern: str) -> Iterator[PythonFile]:
        """Only these are parsed."""
        return (self._file(path) for path, text in self.texts.items() if re.search(pattern, text))

    def unparsed(self) -> Iterator[Finding]:
        """For the files that a rule has asked for, and could find nothing in."""
        fix = "Correct it. If its syntax is that of a later Python, run kernelwright with that one."
        for path, file in self._files.items():
            if file.error and path in self.texts:
                label, line = self.tree.label(path), getattr(file.error, "lineno", None)
                why = getattr(file.error, "msg", None) or "it is no Python that can be read"
                cause = f"{label} was not scanned, since it does not parse: {why}."
                yield Finding(Code.PASSED_OVER, cause, fix, label, line)

    def reach(self, file: PythonFile, node: ast.AST, depth: int = 0) -> Reach:
        """By the conditions around it, and those around the uses of its function or class."""
        own = reach_within(file, node)
        outer = [each for each in file.lineage(node) if isinstance(each, _Definition)]
        if not (own and outer):
            return own
        if outer[-1] not in self._reaches:
            # A use within a circle of calls adds nothing.
            self._reaches[outer[-1]] = Reach.NEVER
            self._reaches[outer[-1]] = self._reach_of_uses(file, outer[-1], depth + 1)
        # Whether an inner function is called is not followed.
        is_inner = sum(isinstance(each, ast.FunctionDef) for each in outer) > 1
        return min(own, self._reaches[outer[-1]], Reach.MAYBE if is_inner else Reach.ALWAYS)

    def uses(self, home: PythonFile, name: str) -> Iterator[tuple[PythonFile, ast.expr]]:
        """Where a definition of `home` is named, in that file or after an import."""
        word = re.compile(rf"\b{name}\b")
        for path in (p for p, text in self._python.items() if name in text and word.search(text)):
            file = self._file(path)
            if file is home or not definition(file, name):
                named = (n for n in file.nodes if isinstance(n, ast.Name | ast.Attribute))
                yield from ((file, n) for n in named if _names(file, n, name, file is home))

    def problems(
        self, file: PythonFile, node: ast.AST, reach: Reach, code: Code, cause: str, fix: str
    ) -> list[Problem]:
        """One that fails the scan if ROCm always gets there, a warning if it may, or none."""
        label, line = self.tree.label(self._paths[file]), getattr(node, "lineno", None)
        finding = Finding(code, cause, fix, label, line)
        return [Problem(finding, breaks_build=reach is Reach.ALWAYS)] if reach else []

    @cached_property
    def _python(self) -> dict[Path, str]:
        tree = self.tree
        return {
            path: text
            for path, text in PythonKernels(tree.root).texts.items()
            if text and not (tree.is_bundled(path) or _TESTS.search(tree.label(path)))
        }

    def _file(self, path: Path) -> PythonFile:
        if path not in self._files:
            self._files[path] = PythonFile(self.tree.text(self.tree.real(path)))
            self._paths[self._files[path]] = path
        return self._files[path]

    def _reach_of_uses(self, home: PythonFile, defined: _Definition, depth: int) -> Reach:
        if depth > _MAX_CALLERS:
            return Reach.MAYBE
        best: Reach | None = None
        for file, use in self.uses(home, defined.name):
            if defined not in file.lineage(use) and best is not Reach.ALWAYS:
                reach = min(self.reach(file, use, depth), reach_of_import(file, use))
                best = max(best or reach, reach)
        if best is not None:
            return best
        # What nothing here uses is for the project's users, unless its name says otherwise.
        return (
            Reach.MAYBE
            if defined.name.startswith("_") or _is_helper(home, defined)
            else Reach.ALWAYS
        )


def definition(file: PythonFile, name: str) -> _Definition | None:
    return next((n for n in file.nodes if isinstance(n, _Definition) and n.name == name), None)


def is_kernel(file: PythonFile, node: ast.AST | None) -> bool:
    decorators = node.decorator_list if isinstance(node, ast.FunctionDef) else ()
    names = (file.name_of(getattr(each, "func", each)) for each in decorators)
    return any(map(TRITON_JIT.fullmatch, names))


def launches(file: PythonFile) -> Iterator[ast.Call]:
    """The calls of the form `kernel[grid](...)`."""
    return (call for call in file.every(ast.Call) if isinstance(call.func, ast.Subscript))


def is_config(file: PythonFile, node: ast.AST) -> bool:
    name = file.name_of(node.func) if isinstance(node, ast.Call) else ""
    return bool(re.fullmatch(r"(.*\.)?triton(\.runtime(\.autotuner)?)?\.Config", name))


def reach_of_import(file: PythonFile, use: ast.expr, module: str = "") -> Reach:
    """That of the import which binds the first name of `use`, to something with `module` in it."""
    while isinstance(use, ast.Attribute):
        use = use.value
    imports = _imports(file).get(last_name(use), ())
    reaches = (reach_within(file, statement) for name, statement in imports if module in name)
    return max(reaches, default=Reach.ALWAYS)


@lru_cache(maxsize=256)
def _imports(file: PythonFile) -> dict[str, list[tuple[str, ast.stmt]]]:
    """For each name, what it may be imported as, and where."""
    return grouped(
        (alias.asname or alias.name, (f"{getattr(each, 'module', '')}.{alias.name}", each))
        for each in file.nodes
        if isinstance(each, ast.Import | ast.ImportFrom)
        for alias in each.names
    )


def _is_helper(file: PythonFile, defined: _Definition) -> bool:
    """A kernel returns nothing, so one that does is only ever compiled into another."""
    returns = (node.value for node in ast.walk(defined) if isinstance(node, ast.Return))
    return is_kernel(file, defined) and any(returns)


def _names(file: PythonFile, node: ast.Name | ast.Attribute, name: str, is_home: bool) -> bool:
    dotted = file.name_of(node)
    if not isinstance(node.ctx, ast.Load) or dotted.startswith(("self.", "triton.", "torch.")):
        return False
    return dotted == name if is_home else dotted.endswith(f".{name}")
