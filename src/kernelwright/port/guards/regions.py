"""The text of an `#if`'s branches, and of the code around it, as one compiler pass sees it."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from kernelwright.port.code.file import File, Function, functions_in
from kernelwright.port.code.preprocess import Macro
from kernelwright.port.code.syntax import parse, part, text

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
    """A range of a file, as one compiler pass sees it."""

    file: File
    start: int
    end: int
    # An index of `Passes`.
    compiler_pass: int

    @cached_property
    def code(self) -> str:
        """The code that the pass may compile. Directives and inactive branches are blanked."""
        code = _with_ptx(self.file, self.start, self.end)
        read = self.file.as_read(
            code, self.start, lambda each: each[self.compiler_pass] is not False
        )
        return read.decode(errors="replace")

    @cached_property
    def definitions(self) -> list[Definition]:
        code = self.code.encode()
        functions = functions_in(parse(code), code) if b"{" in code else []
        macros = macros_in(self.file, self.start, self.end)
        active = (each for each in macros if self._is_active(each.directive.start))
        return [*map(from_function, functions), *(from_macro(self.file, each) for each in active)]

    @property
    def has_error(self) -> bool:
        """Whether it has an `#error` that is not under a nested `#if`."""
        for directive in self.file.directives_in(self.start, self.end):
            if directive.keyword.startswith(("if", "error")) and self._is_active(directive.start):
                return directive.keyword == "error"
        return False

    def _is_active(self, offset: int) -> bool:
        return self.file.passes_at(offset)[self.compiler_pass] is not False


def _with_ptx(file: File, start: int, end: int) -> bytes:
    """The code with its strings blanked, except for the words in those of `asm` statements."""
    code = bytearray(file.outline.code[start:end])
    for asm in _ASM_TEXT.finditer(file.outline.code, start, end):
        written = _NOT_IN_A_NAME.sub(b" ", file.data[asm.start(1) : asm.end(1)])
        code[asm.start(1) - start : asm.end(1) - start] = written
    return bytes(code)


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
