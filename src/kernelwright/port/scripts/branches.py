"""Tells from a run of a script which test kept it from a place, and whether another run may get there."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from pathlib import Path

from kernelwright.port.scripts.syntax import Choice, Placed, ScriptFile, is_fatal
from kernelwright.project.python_file import text_of
from kernelwright.project.script_run import ScriptRun

# What the user chooses anew for each build: variables, options and the GPU.
_SWITCH = re.compile(
    r"os\.(environ|getenv)|sys\.argv|.*\.parse_\w*args|__name__|torch\.cuda\.get_\w+"
)
# In a string or in a library's name, such as "USE_METAL" or `torch.backends.mps`.
_OTHER_PLATFORM = re.compile(
    r"(?<![a-z])(mps|metal|darwin|macos|xpu|sycl|dpcpp|npu|mlu|musa|win(32|dows)?|msvc|nt)(?![a-z])",
    re.I,
)


class Branches:
    """One file of a project, and the parts of it that one run reached."""

    def __init__(self, path: Path, file: ScriptFile, run: ScriptRun) -> None:
        self.path, self.file, self.run = path, file, run
        starts = {(line, column) for each, line, column in run.reached if each == path}
        places = (each for each in file.nodes if isinstance(each, Placed) and self._is_place(each))
        # The statements, and the arms of `a if test else b`. Outer ones come first.
        self.places = {p: None for p in places if (p.lineno, p.col_offset) in starts}
        # By the first statement of each block: the last that ran, and the first that did not and
        # that leaves the block by a test for ROCm.
        self._last_run: dict[ast.AST, ast.stmt] = {}
        self._rocm_exits: dict[ast.AST, ast.stmt] = {}
        for each in file.every(ast.stmt):
            if each in self.places:
                self._last_run[file.blocks[each][0]] = each
        for each in file.every(ast.If):
            if (
                each not in self.places
                and _leaves(each.body[-1])
                and file.tests_for_rocm(each.test)
            ):
                self._rocm_exits.setdefault(file.blocks[each][0], each)

    def reached(self, node: ast.AST) -> bool:
        return next(self._places_around(node)) in self.places

    def may_run(self, node: ast.AST) -> bool:
        """Whether it ran, or may with other variables or options. True if the run does not tell."""
        pending, seen = [node], set()
        for each in pending:
            if self.reached(each):
                return True
            if each in seen or any(map(self._is_for_another_build, self._places_around(each))):
                continue
            seen.add(each)
            if choice := self._turned_at(each):
                if self._is_switch(choice.test):
                    return True
            elif callers := self._callers(each):
                pending += callers
            else:
                return True
        return False

    def is_switched(self, node: ast.AST) -> bool:
        """Whether a variable or option may skip it in an expression, which a run does not show."""
        lazy = ast.BoolOp | ast.ListComp | ast.GeneratorExp
        return any(self._is_switch(e) for e in self.file.lineage(node) if isinstance(e, lazy))

    def deciding(self, node: ast.AST) -> Choice | None:
        """The `if` at which the run took the way that does not lead to the node."""
        pending = [node]
        for each in (each for each in pending if not self.reached(each)):
            if choice := self._turned_at(each):
                return choice
            pending += [caller for caller in self._callers(each) if caller not in pending]
        return None

    def tests_asked(self, choice: Choice) -> Iterator[ast.expr]:
        """Its test, and those of the `elif`s that the run went on to."""
        yield choice.test
        following = choice.orelse[0] if isinstance(choice, ast.If) and choice.orelse else None
        if isinstance(following, ast.If) and self.reached(following):
            yield from self.tests_asked(following)

    def _is_switch(self, test: ast.expr) -> bool:
        names = map(self.file.name_of, self.file.inputs(test))
        return any(map(_SWITCH.fullmatch, names)) and not self.file.tests_for_rocm(test)

    def _is_place(self, node: ast.AST) -> bool:
        parent = self.file.parents[node]
        is_arm = isinstance(parent, ast.IfExp) and node is not parent.test
        return is_arm or isinstance(node, ast.stmt)

    def _places_around(self, node: ast.AST) -> Iterator[Placed]:
        """From the node itself outwards."""
        return (n for n in self.file.lineage(node) if isinstance(n, Placed) and self._is_place(n))

    def _turned_at(self, node: ast.AST) -> Choice | None:
        missed = [each for each in self._places_around(node) if each not in self.places][-1]
        if last := self._last_run.get(self.file.blocks.get(missed, [missed])[0]):
            return self._left_early(last)
        parent = self.file.parents[missed]
        return parent if isinstance(parent, Choice) else None

    def _left_early(self, statement: ast.stmt) -> Choice | None:
        """The `if` in the statement under which the run returned, exited or went on with its loop."""
        for node in filter(_leaves, ast.walk(statement)):
            parent = self.file.parents[node]
            is_own = self.file.function_of(node) is self.file.function_of(statement)
            if is_own and node in self.places and isinstance(parent, ast.If):
                return parent
        return None

    def _callers(self, node: ast.AST) -> list[ast.Name]:
        """Where the function that holds the node is named, if it was never entered."""
        function = self.file.function_of(node)
        is_idle = function and function.body[0] not in self._last_run
        return self.file.reads[function.name] if function and is_idle else []

    def _is_for_another_build(self, place: Placed) -> bool:
        """Whether a place that did not run is under a test for ROCm, or is for another platform."""
        file, outer = self.file, self.file.parents[place]
        if place in self.places:
            return False
        way_out = self._rocm_exits.get(file.blocks.get(place, [place])[0])
        if way_out and way_out.lineno < place.lineno:
            return True
        if not isinstance(outer, Choice):
            return False
        inputs = file.inputs(outer.test)
        words = (text_of(n) or (file.name_of(n) if "." in file.name_of(n) else "") for n in inputs)
        is_negated = any(isinstance(n, ast.Not | ast.NotEq | ast.NotIn) for n in inputs)
        is_body = file.blocks.get(place, place) is outer.body
        is_elsewhere = is_body and not is_negated and any(map(_OTHER_PLATFORM.search, words))
        return is_elsewhere or file.tests_for_rocm(outer.test)


def _leaves(statement: ast.AST) -> bool:
    return isinstance(statement, ast.Return | ast.Continue | ast.Break) or is_fatal(statement)
