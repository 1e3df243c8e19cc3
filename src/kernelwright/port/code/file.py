"""One parsed file: its words, functions and variables, in the parts that ROCm reads."""

from __future__ import annotations

import re
import sys
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from tree_sitter import Node

from kernelwright.base.checks import Code, Finding
from kernelwright.base.errors import Failure
from kernelwright.cpp.lexer import Directive
from kernelwright.port.code.conditions import WhatIf
from kernelwright.port.code.preprocess import HOST, Include, Outline, Passes, is_read_on_rocm
from kernelwright.port.code.syntax import (
    MAX_DEPTH,
    ancestors,
    captured,
    enclosing,
    kind,
    parse,
    part,
    qualifiers_of,
    text,
    too_deep,
)
from kernelwright.port.model import Edit, Problem

_WORD = re.compile(rb"\b[A-Za-z_]\w*")
_LAUNCH = re.compile(rb"<\s{0,99}<\s{0,99}<")
# The parser would take this macro for the type of its variable.
_ALIGNMENT = re.compile(rb"\b__align__ *\((?:[^()]|\([^()]{0,99}\)){0,99}\)")
_VARIABLES = """[
    (init_declarator declarator: (identifier) @it) (declaration declarator: (identifier) @it)
    (field_declaration declarator: (field_identifier) @it)
    (pointer_declarator declarator: (identifier) @it) (reference_declarator (identifier) @it)
    (array_declarator declarator: (identifier) @it)
    (parameter_declaration declarator: (identifier) @it)
    (optional_parameter_declaration declarator: (identifier) @it)]"""
_DECLARATIONS = (
    *("declaration", "field_declaration"),
    *("parameter_declaration", "optional_parameter_declaration"),
)
# A macro's body is parsed as a function's. This head takes the place of its `#define`.
_HEAD, _TAIL = b"a m(){", b";}"


@dataclass(frozen=True, eq=False)
class Function:
    """A function that lies in no other, or a macro."""

    name: str
    start: int
    end: int
    # What stands before the parameters, from the template's on.
    head: str = ""
    node: Node | None = None

    @property
    def is_for_host(self) -> bool:
        """Whether it surely runs on the host alone. A macro in its head may hide `__device__`."""
        words = self.head.removesuffix(self.name)
        return bool(self.node) and not re.search(r"__\w|constexpr|\b[A-Z_][A-Z_\d]{3,}\b", words)


@dataclass(frozen=True)
class Variable:
    name: Node
    declaration: Node

    @property
    def type(self) -> str:
        return text(part(self.declaration, "type"))

    @property
    def value(self) -> Node | None:
        for holder in ancestors(self.name):
            if holder.type == "init_declarator" or holder == self.declaration:
                is_field = holder.type == "field_declaration"
                return part(holder, "default_value" if is_field else "value")
        return None

    @property
    def qualifiers(self) -> set[str]:
        return qualifiers_of(self.declaration)

    @property
    def constant(self) -> Node | None:
        return None if self.qualifiers.isdisjoint(("const", "constexpr")) else self.value


@dataclass(eq=False)
class File:
    """Places in it are counted in bytes of `data`."""

    path: Path
    label: str
    data: bytes
    outline: Outline
    on_device: bool
    # For each name in its includes, the header of the project, or of one that it bundles.
    headers: dict[str, Path]
    # The project's files that are compiled along with it, itself too.
    companions: frozenset[File] = field(default=frozenset(), repr=False)
    # The includes that bring it into a function, class or namespace, each as a file and a place.
    nested_in: list[tuple[File, int]] = field(default_factory=list, repr=False)
    # The other builds that include it.
    included_in: set[WhatIf] = field(default_factory=set, repr=False)
    _macro_trees: dict[int, Node] = field(default_factory=dict, repr=False)

    def problem(
        self,
        place: Node | int,
        code: Code,
        cause: str,
        fix: str,
        *edits: Edit,
        breaks_build: bool = False,
        needs: tuple[str, ...] = (),
    ) -> Problem:
        """Code under a condition of unknown value may never be compiled, so it only warns."""
        start = place if isinstance(place, int) else place.start_byte
        if breaks_build and not self.is_surely_read(start):
            breaks_build, fix = False, f"{fix} This matters only if the `#if` around it holds."
        finding = Finding(code, cause, fix, self.label, self.line_of(start))
        return Problem(finding, breaks_build, edits, needs)

    def line_of(self, place: int) -> int:
        return bisect_right(self.line_starts, place)

    def line_start(self, place: int) -> int:
        """Where the line begins, or the comment that ends on that line before this place."""
        return self.outline.code.rfind(b"\n", 0, place) + 1

    def includes_within_braces(self) -> Iterator[Include]:
        depth = done = 0
        for include in self.outline.includes:
            start = include.directive.start
            depth += self.plain.count(b"{", done, start) - self.plain.count(b"}", done, start)
            done = start
            if depth > 0:
                yield include

    def passes_at(self, place: int) -> Passes:
        return self.outline.stretches[self._stretch_at(place)][1]

    def is_surely_read(self, place: int) -> bool:
        """Whether one of ROCm's passes reads this byte, whatever the unknown conditions are."""
        return True in self.passes_at(place)[HOST:]

    def is_read_in(self, what_if: WhatIf, place: int) -> bool:
        """Whether that pass of another build may read this byte."""
        return what_if in self.included_in and self.passes_at(place)[what_if] is not False

    def is_rocm_only(self, place: int) -> bool:
        """Whether ROCm may read this byte, and only because a macro says that it is ROCm."""
        others = (self.is_read_in(each, place) for each in WhatIf if each is not WhatIf.OLD_HIP)
        return is_read_on_rocm(self.passes_at(place)) and not any(others)

    def directives_in(self, start: int, end: int) -> Sequence[Directive]:
        listed = self.outline.directives
        first, last = (bisect_left(listed, at, key=lambda each: each.start) for at in (start, end))
        return listed[first:last]

    def as_read(self, code: bytes, start: int, is_read: Callable[[Passes], bool]) -> bytes:
        """Code from this place on, with spaces for directives and for the branches that are not read."""
        end, blanked = start + len(code), bytearray(code)
        stretches = self.outline.stretches[self._stretch_at(start) : self._stretch_at(end) + 1]
        spans = pairwise([*stretches, (end, ())])
        unread = [(first, last) for (first, passes), (last, _) in spans if not is_read(passes)]
        for first, last in (*unread, *((d.start, d.end) for d in self.directives_in(start, end))):
            left, right = max(first, start) - start, min(last, end) - start
            blanked[left:right] = b" " * (right - left)
        return bytes(blanked)

    def nodes(self, word: str, start: int = 0, end: int = sys.maxsize) -> Iterator[Node]:
        """Each place of a word, in the code and in the macros."""
        places = self.words.get(word, [])
        within = places[bisect_left(places, start) : bisect_left(places, end)]
        return filter(None, (self.node_at(at, at + len(word)) for at in within))

    def words_of(self, node: Node | Function) -> list[str]:
        start, end = node.byte_range if isinstance(node, Node) else (node.start, node.end)
        return [word.decode() for word in _WORD.findall(self.with_macros, start, end)]

    def node_at(self, start: int, end: int) -> Node | None:
        """The node that is exactly these bytes."""
        macro = _containing(self._macro_functions, start)
        root = self._tree_of(macro) if macro else self.root
        node = root.descendant_for_byte_range(start, end)
        return node if node and node.byte_range == (start, end) else None

    def function_at(self, place: Node | int) -> Function:
        start = place if isinstance(place, int) else place.start_byte
        macro = _containing(self._macro_functions, start)
        return macro or _containing(self._functions, start) or self.outside

    def variable(self, name: Node) -> Variable | None:
        """The nearest declaration before this use: in its function, or else outside any."""
        for scope in (self.function_at(name), self.outside):
            declared = self._variables.get((scope, text(name)), [])
            index = bisect_right(declared, name.start_byte, key=lambda each: each.start_byte) - 1
            if index >= 0:
                return _variable(declared[index])
        return None

    @cached_property
    def outer_variables(self) -> list[Variable]:
        """Those that are declared outside any function."""
        outer = (names for (scope, _), names in self._variables.items() if scope is self.outside)
        return [variable for names in outer for name in names if (variable := _variable(name))]

    @cached_property
    def functions(self) -> list[Function]:
        return [*self._functions, *self._macro_functions]

    @cached_property
    def launches(self) -> list[Node]:
        """The `<<<...>>>` of each launch."""
        openings = (self.node_at(*match.span()) for match in _LAUNCH.finditer(self.with_macros))
        holders = (opening.parent for opening in openings if opening)
        return [each for each in holders if each and each.type == "kernel_call_syntax"]

    @cached_property
    def outside(self) -> Function:
        """Stands for the code that lies in no function."""
        return Function("", 0, len(self.data))

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer(b"\n", self.data))]

    @cached_property
    def plain(self) -> bytes:
        """The code that some pass may read, with spaces for the rest and for all directives."""
        return self.as_read(self.outline.code, 0, is_read_on_rocm)

    @cached_property
    def with_macros(self) -> bytes:
        """`plain`, and the bodies of the macros in their places."""
        code = bytearray(self.plain)
        for macro in self.outline.macros:
            body = slice(macro.body_start, macro.directive.end)
            code[body] = self.outline.code[body]
        return bytes(code)

    @cached_property
    def words(self) -> dict[str, list[int]]:
        found: dict[bytes, list[int]] = {}
        for match in _WORD.finditer(self.with_macros):
            found.setdefault(match[0], []).append(match.start())
        return {word.decode(): places for word, places in found.items()}

    @cached_property
    def root(self) -> Node:
        return self._parsed(_ALIGNMENT.sub(lambda match: b" " * len(match[0]), self.plain))

    def _parsed(self, code: bytes, spans: Sequence[tuple[int, int]] = ()) -> Node:
        root = parse(code, spans)
        if deep := too_deep(root):
            cause = (
                f"The code is nested more than {MAX_DEPTH:,} deep, or as many tokens in a row do "
                "not parse. That is too much to scan."
            )
            fix = "Look for a bracket that is not closed, or split this expression or `else if` chain."
            raise Failure(self.problem(deep, Code.UNSUPPORTED, cause, fix).finding)
        return root

    @cached_property
    def _functions(self) -> list[Function]:
        return functions_in(self.root, self.plain)

    @cached_property
    def _macro_functions(self) -> list[Function]:
        return [Function(m.name, m.directive.start, m.directive.end) for m in self.outline.macros]

    @cached_property
    def _variables(self) -> dict[tuple[Function, str], list[Node]]:
        found: dict[tuple[Function, str], list[Node]] = {}
        with_statements = (
            m for m in self._macro_functions if b";" in self.with_macros[m.start : m.end]
        )
        for root in (self.root, *map(self._tree_of, with_statements)):
            for name in captured(root, _VARIABLES):
                found.setdefault((self.function_at(name), text(name)), []).append(name)
        return found

    def _stretch_at(self, place: int) -> int:
        return bisect_right(self.outline.stretches, place, key=lambda each: each[0]) - 1

    @cached_property
    def _macro_code(self) -> bytes:
        code = bytearray(self.with_macros + _TAIL)
        for macro in self.outline.macros:
            code[macro.directive.start : macro.directive.start + len(_HEAD)] = _HEAD
        return bytes(code)

    def _tree_of(self, macro: Function) -> Node:
        start, size = macro.start, len(self.data)
        if start not in self._macro_trees:
            spans = [(start, macro.end), (size, size + len(_TAIL))]
            self._macro_trees[start] = self._parsed(self._macro_code, spans)
        return self._macro_trees[start]


def functions_in(root: Node, code: bytes) -> list[Function]:
    """The functions of parsed code that lie in no other."""
    found: list[Function] = []
    for node in captured(root, "(function_definition) @it"):
        done = found[-1].end if found else 0
        if node.start_byte >= done and (body := part(node, "body")):
            # The parser leaves a macro before the return type outside the function.
            start = max(code.rfind(mark, done, node.start_byte) + 1 for mark in b";{}")
            start = max(start, done)
            name = _name_of(node)
            head = code[start : (name or body).end_byte].decode(errors="replace")
            last = re.findall(r"\w+", text(name).partition("<")[0]) or [""]
            found.append(Function(last[-1], start, node.end_byte, head, node))
    return found


def _containing(functions: Sequence[Function], place: int) -> Function | None:
    index = bisect_right(functions, place, key=lambda each: each.start) - 1
    return functions[index] if index >= 0 and place < functions[index].end else None


def _variable(name: Node) -> Variable | None:
    declaration = enclosing(name, *_DECLARATIONS)
    return Variable(name, declaration) if declaration else None


def _name_of(function: Node) -> Node | None:
    node = part(function, "declarator")
    while node and kind(node) != "function_declarator":
        node = part(node, "declarator") or next(reversed(node.named_children), None)
    return part(node, "declarator")
