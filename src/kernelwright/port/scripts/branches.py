"""Tells from a run of a script which test kept it from a place, and whether another run may get there."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from pathlib import Path

from kernelwright.project.script.lines import parsed
from kernelwright.project.script_run import ScriptRun

Choice = ast.If | ast.IfExp
Placed = ast.stmt | ast.expr
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
# What the user chooses anew for each build: variables, options and the GPU.
_SWITCH = re.compile(r"environ|getenv|argv|parse_\w*args|__name__|capabilit", re.I)
_OTHER_PLATFORM = re.compile(
    r"(?<![a-z])(mps|metal|darwin|macos|xpu|sycl|dpcpp|npu|mlu|musa|win32|windows|msvc|nt)(?![a-z])",
    re.I,
)
_NEGATION = re.compile(r"\bnot\b|!=")


class Branches:
    """One file of a project, and the parts of it that one run reached."""

    def __init__(self, path: Path, text: str, run: ScriptRun) -> None:
        self._nodes = list(ast.walk(parsed(text)))
        self._parents = {
            inner: node for node in self._nodes for inner in ast.iter_child_nodes(node)
        }
        self._reached = {(line, column) for file, line, column in run.reached if file == path}

    def at(self, line: int, column: int) -> Placed | None:
        """The innermost statement or arm that holds a position."""
        places = (node for node in self._nodes if isinstance(node, Placed) and self._is_noted(node))
        holders = [node for node in places if _start(node) <= (line, column) < _end(node)]
        return holders[-1] if holders else None

    def was_reached(self, place: Placed) -> bool:
        return _start(place) in self._reached

    def may_run(self, place: Placed, seen: frozenset[Placed] = frozenset()) -> bool:
        """Whether it ran, or may with other variables or options. True if the run does not tell."""
        if self.was_reached(place):
            return True
        if place in seen or self._is_for_another_platform(place):
            return False
        if choice := self._turned_at(place):
            return bool(_SWITCH.search(self.with_definitions(choice.test)))
        callers = self._callers(place)
        return not callers or any(self.may_run(each, seen | {place}) for each in callers)

    def deciding(self, place: Placed, seen: frozenset[Placed] = frozenset()) -> Choice | None:
        """The `if` at which the run took the way that does not lead to the place."""
        if self.was_reached(place) or place in seen:
            return None
        of_callers = (self.deciding(each, seen | {place}) for each in self._callers(place))
        return self._turned_at(place) or next(filter(None, of_callers), None)

    def tests_asked(self, choice: Choice) -> Iterator[ast.expr]:
        """Its test, and those of the `elif`s that the run went on to."""
        yield choice.test
        following = choice.orelse[0] if isinstance(choice, ast.If) and choice.orelse else None
        if isinstance(following, ast.If) and self.was_reached(following):
            yield from self.tests_asked(following)

    def with_definitions(self, test: ast.expr) -> str:
        """A test's text, with that of the assignments and functions that it names, and so on."""
        found: list[ast.AST] = [test]
        for each in found:
            names = {node.id for node in ast.walk(each) if isinstance(node, ast.Name)}
            found += (n for n in self._nodes if _defines(n) & names and n not in found)
        return "\n".join(map(ast.unparse, found))

    def _is_noted(self, node: Placed) -> bool:
        parent = self._parents[node]
        is_arm = isinstance(parent, ast.IfExp) and node is not parent.test
        return is_arm or isinstance(node, ast.stmt)

    def _places_around(self, node: ast.AST) -> Iterator[Placed]:
        """From the node itself outwards."""
        while node in self._parents:
            if isinstance(node, Placed) and self._is_noted(node):
                yield node
            node = self._parents[node]

    def _first_missed(self, place: Placed) -> Placed:
        """The outermost place around this one that did not run."""
        return [each for each in self._places_around(place) if not self.was_reached(each)][-1]

    def _turned_at(self, place: Placed) -> Choice | None:
        missed = self._first_missed(place)
        parent = self._parents[missed]
        blocks = (value for _, value in ast.iter_fields(parent) if isinstance(value, list))
        block = next((each for each in blocks if missed in each), [])
        if ran := [each for each in block if self.was_reached(each)]:
            return self._left_early(ran[-1])
        return parent if isinstance(parent, Choice) else None

    def _left_early(self, statement: ast.stmt) -> Choice | None:
        """The `if` in the statement under which the run returned, or went on with its loop."""
        for node in ast.walk(statement):
            if isinstance(node, ast.Return | ast.Continue | ast.Break) and self.was_reached(node):
                parent = self._parents[node]
                is_own = self._function_of(node) is self._function_of(statement)
                if is_own and isinstance(parent, ast.If):
                    return parent
        return None

    def _function_of(self, place: Placed) -> Placed | None:
        outer = self._places_around(self._parents[place])
        return next((each for each in outer if isinstance(each, _FUNCTIONS)), None)

    def _callers(self, place: Placed) -> list[Placed]:
        """Where the function that holds the place is named, if it was never entered."""
        function = self._parents[self._first_missed(place)]
        if not isinstance(function, _FUNCTIONS) or any(map(self.was_reached, function.body)):
            return []
        names = (n for n in self._nodes if isinstance(n, ast.Name) and n.id == function.name)
        return [next(self._places_around(name)) for name in names]

    def _is_for_another_platform(self, place: Placed) -> bool:
        """A variable such as USE_METAL is a switch too, but not one that a build for ROCm sets."""
        for inner in self._places_around(place):
            outer = self._parents[inner]
            if isinstance(outer, _FUNCTIONS) and _OTHER_PLATFORM.search(outer.name):
                return True
            if isinstance(outer, Choice) and not self.was_reached(inner):
                test = ast.unparse(outer.test)
                body = outer.body if isinstance(outer, ast.If) else [outer.body]
                if inner in body and _OTHER_PLATFORM.search(test) and not _NEGATION.search(test):
                    return True
        return False


def _defines(node: ast.AST) -> set[str]:
    if isinstance(node, ast.Assign | ast.AnnAssign):
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        return {each.id for each in targets if isinstance(each, ast.Name)}
    return {node.name} if isinstance(node, _FUNCTIONS) else set()


def lines_of(node: Placed) -> range:
    return range(node.lineno, _end(node)[0] + 1)


def _start(node: Placed) -> tuple[int, int]:
    return node.lineno, node.col_offset


def _end(node: Placed) -> tuple[int, int]:
    return node.end_lineno or node.lineno, node.end_col_offset or 0
