"""The text of an `#if`'s branches, and of the code around it, as one compiler pass sees it."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from kernelwright.cpp.lexer import Directive
from kernelwright.port.code.conditions import WhatIf
from kernelwright.port.code.file import File, Function, functions_in
from kernelwright.port.code.preprocess import Macro
from kernelwright.port.code.syntax import parse, part, text

# hipcc's host and device passes, as indices of `Passes`.
HOST, DEVICE = 0, -1
_ASM_TEXT = re.compile(rb'\b(?:asm|__asm|__asm__)\b[\w\s]{0,99}\(\s*"([\s"]*)"')
_DELIMITER = re.compile(rb"[{};]")
_NOT_IN_A_NAME = re.compile(rb"[^\w.]")


@dataclass(frozen=True)
class Definition:
    """A function or a macro."""

    name: str
    # A function's text up to its name, or a macro's parameters with their brackets.
    head: str
    body: str
    is_macro: bool = False


@dataclass(frozen=True)
class Region:
    """A range of a file, as seen by a pass of another build (`WhatIf`) or by one of hipcc's."""

    file: File
    start: int
    end: int
    compiler_pass: WhatIf | int

    @cached_property
    def code(self) -> str:
        """The code that the pass may compile. Directives and inactive branches are blanked."""
        code = _with_ptx(self.file, self.start, self.end)
        skipped = [
            (each.start, each.end) for each in directives_in(self.file, self.start, self.end)
        ]
        for start, end in (*skipped, *self._inactive):
            first, last = max(start, self.start) - self.start, min(end, self.end) - self.start
            code[first:last] = b" " * (last - first)
        return code.decode(errors="replace")

    @cached_property
    def directives(self) -> list[Directive]:
        listed = directives_in(self.file, self.start, self.end)
        return [each for each in listed if self._is_active(each.start)]

    @cached_property
    def definitions(self) -> list[Definition]:
        code = self.code.encode()
        functions = functions_in(parse(code), code) if b"{" in code else []
        macros = macros_in(self.file, self.start, self.end)
        active = (each for each in macros if self._is_active(each.directive.start))
        return [*map(from_function, functions), *(from_macro(self.file, each) for each in active)]

    def _is_active(self, offset: int) -> bool:
        index = bisect_right(self._inactive, offset, key=lambda each: each[0]) - 1
        return index < 0 or offset >= self._inactive[index][1]

    @cached_property
    def _inactive(self) -> list[tuple[int, int]]:
        outline, is_what_if = self.file.outline, isinstance(self.compiler_pass, WhatIf)
        stretches = outline.what_if_stretches if is_what_if else outline.stretches
        first = bisect_right(stretches, self.start, key=lambda each: each[0]) - 1
        own = stretches[first : bisect_left(stretches, self.end, key=lambda each: each[0])]
        ends = [*(start for start, _ in own[1:]), self.end]
        return [
            (start, end)
            for (start, passes), end in zip(own, ends, strict=False)
            if passes[self.compiler_pass] is False
        ]


def _with_ptx(file: File, start: int, end: int) -> bytearray:
    """The code with its strings blanked, except for the words in those of `asm` statements."""
    code = bytearray(file.outline.code[start:end])
    for asm in _ASM_TEXT.finditer(file.outline.code, start, end):
        written = _NOT_IN_A_NAME.sub(b" ", file.data[asm.start(1) : asm.end(1)])
        code[asm.start(1) - start : asm.end(1) - start] = written
    return code


def function_around(file: File, offset: int) -> Function | None:
    """The function whose body contains this offset."""
    function = file.function_at(offset)
    body = part(function.node, "body")
    if body and function.name:
        return function if body.start_byte < offset else None
    bodies = _bodies_by_braces(file)
    index = bisect_right(bodies, offset, key=lambda each: each[0]) - 1
    return bodies[index][1] if index >= 0 and offset < bodies[index][1].end else None


@lru_cache(maxsize=4)
def _bodies_by_braces(file: File) -> list[tuple[int, Function]]:
    """Function bodies found by matching braces. The parser misses one if a macro writes its head."""
    found = []
    depth = start = opening = 0
    for mark in _DELIMITER.finditer(file.plain):
        if depth:
            depth += (mark[0] == b"{") - (mark[0] == b"}")
            if not depth:
                head = file.plain[start:opening].decode(errors="replace")
                found.append((opening, Function("", start, mark.end(), head)))
        elif mark[0] == b"{" and _opens_function(file.plain[start : mark.start()]):
            depth, opening = 1, mark.start()
        if not depth:
            start = mark.end()
    return found


def _opens_function(head: bytes) -> bool:
    return head.rstrip().removesuffix(b"const").rstrip().endswith(b")")


def directives_in(file: File, start: int, end: int) -> Sequence[Directive]:
    listed = file.outline.directives
    first, last = (bisect_left(listed, at, key=lambda each: each.start) for at in (start, end))
    return listed[first:last]


def macros_in(file: File, start: int, end: int) -> Sequence[Macro]:
    listed = file.outline.all_macros
    first, last = (bisect_left(listed, at, key=lambda m: m.directive.start) for at in (start, end))
    return listed[first:last]


def from_function(function: Function) -> Definition:
    return Definition(function.name, function.head, text(part(function.node, "body")))


def from_macro(file: File, macro: Macro) -> Definition:
    parameters = re.search(rb"\(.*\)", file.outline.code[macro.directive.rest : macro.body_start])
    head = parameters[0].decode(errors="replace") if parameters else ""
    body = _with_ptx(file, macro.body_start, macro.directive.end).decode(errors="replace")
    return Definition(macro.name, head, body.strip(), is_macro=True)
