"""What the rules know of a script."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from kernelwright.base.checks import Code, Finding
from kernelwright.base.versions import Release
from kernelwright.port.model import Edit, Problem
from kernelwright.port.scripts.branches import Branches
from kernelwright.port.scripts.losses import Loss
from kernelwright.port.scripts.syntax import Placed, ScriptFile
from kernelwright.project.python_file import lines_of, text_of
from kernelwright.project.script.loads import is_load


@dataclass(frozen=True)
class Script:
    """One file, and what the two runs did in it. If it could not be run, they reached nothing."""

    name: str
    file: ScriptFile
    # The installed release.
    torch: Release
    cuda: Branches
    rocm: Branches
    # What ROCm's run lacks because of this file.
    losses: Sequence[Loss]
    # Whether, before any edit, it named ROCm and built GPU code there.
    is_ported: bool

    def strings(self, *options: str, key: str = "") -> list[ast.expr]:
        """The strings that get into these arguments of torch's on ROCm, in file order.

        The run shows that for code that it reached. For other code that may run, the text does.
        """
        file, rocm = self.file, self.rocm
        declared = f" {' '.join(self._declared(options, key))}"
        passed: set[ast.AST] = set()
        unchecked: set[ast.AST] = set()
        for argument in filter(rocm.may_run, self._arguments(options)):
            passed |= (inputs := set(file.inputs(argument, file.is_test)))
            if rocm.run.declared and rocm.reached(argument):
                # A list that the run made may still be passed on only where it did not go.
                inputs = self._inputs(argument, rocm.may_run) - self._inputs(argument, rocm.reached)
            unchecked |= inputs

        def counts(node: ast.expr) -> bool:
            if node in unchecked or not rocm.reached(node) or rocm.is_switched(node):
                return node in passed and rocm.may_run(node)
            start = " ".join(re.split("[{%]", text_of(node))[0].split())
            # A word such as "cuda" has many other uses.
            is_flag = start.startswith("-") and not any(map(file.is_test, file.lineage(node)))
            return (is_flag or node in passed) and f" {start}" in declared

        return sorted(filter(counts, file.strings), key=file.span)

    def _inputs(self, argument: ast.expr, runs: Callable[[ast.AST], bool]) -> set[ast.AST]:
        """What gets into it, through those uses of variables that `runs` is true of."""

        def stops(node: ast.AST) -> bool:
            return self.file.is_test(node) or (isinstance(node, ast.Name) and not runs(node))

        return set(self.file.inputs(argument, stops))

    def _declared(self, options: Sequence[str], key: str) -> Iterator[str]:
        for given in (each.get(name) or () for each in self.rocm.run.declared for name in options):
            groups = given.items() if isinstance(given, dict) else [(key, given)]
            yield from (str(word) for name, words in groups if key in ("", name) for word in words)

    def _arguments(self, options: Sequence[str]) -> Iterator[ast.expr]:
        """Those of any function, as it may pass them on to torch."""
        for node in self.file.nodes:
            given: Iterable[tuple[object, ast.expr]] = ()
            if isinstance(node, ast.keyword):
                given = [(node.arg, node.value)]
            elif isinstance(node, ast.Dict):
                given = zip((key and text_of(key) for key in node.keys), node.values, strict=True)
            elif isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Subscript):
                given = [(text_of(node.targets[0].slice), node.value)]
            elif isinstance(node, ast.Call) and is_load(self.file, node):
                given = zip(("extra_cflags", "extra_cuda_cflags"), node.args[2:], strict=False)
            yield from (value for name, value in given if name in options)

    @property
    def builds(self) -> bool:
        has_flags = any(self._arguments(["extra_cuda_cflags"]))
        return has_flags or any(map(self.file.declares, self.file.nodes))

    @property
    def failure(self) -> tuple[str, list[ast.stmt]]:
        """ROCm's error if it arose in this file, and the statements that were running, inner first."""
        error = next(iter(self.rocm.run.errors), {})
        statements = [each for each in self.rocm.places if isinstance(each, ast.stmt)]
        running: list[ast.stmt] = []
        for path, line in error.get("stack", ()):
            if path != str(self.rocm.path):
                break
            running += [each for each in statements if line in lines_of(each)][-1:]
        return error.get("text", ""), running

    def problem(
        self,
        node: Placed,
        code: Code,
        cause: str,
        fix: str,
        edits: Iterable[Edit] = (),
        *,
        breaks_build: bool = True,
        subject: str = "",
    ) -> Problem:
        finding = Finding(code, cause, fix, self.name, node.lineno, subject=subject)
        return Problem(finding, breaks_build, tuple(edits))


# Lines of a script, before the fix and after it. The second is None if it needs a manual fix.
Examples = Sequence[tuple[str, str | None]]


def unchanged(text: str) -> tuple[str, str]:
    """An example in which nothing is found."""
    return text, text
