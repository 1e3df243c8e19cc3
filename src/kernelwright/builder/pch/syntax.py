"""The directives with which a project's file starts, as a tree of its conditions."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from kernelwright.base.text import read_text
from kernelwright.cpp.lexer import Directive, HeaderName, lex
from kernelwright.cpp.resolver import FileTree, Resolver

IDENTIFIER = re.compile(r"\b[A-Za-z_]\w*")
# <assert.h> reads NDEBUG again each time that it is included.
_DEFINE = re.compile(r"#(?:define|undef) (?!NDEBUG\b)(\w+)")
# Headers that are known to do nothing when they are included a second time.
_SAFE_TO_REPEAT = re.compile(
    r"(torch|ATen|c10|pybind11|hip\w*|roc\w+|thrust|cub|sys)/[\w/.-]+|[a-z_]+"
    r"|(cuda\w*|cublas\w*|Python|std\w+|math|string|float|limits|assert|omp)\.h"
)


class Installed(NamedTuple):
    """An include of a header of torch, the toolchain or the system."""

    name: str


class Own(NamedTuple):
    """An include of one of the project's headers."""

    path: str


class MacroChange(NamedTuple):
    """A `#define` or `#undef`, with the `#ifndef` around it if it only gives a default."""

    name: str
    text: str
    # The identifiers in the text. Many sources may reach it, so they are found once.
    words: list[str]


class Conditional(NamedTuple):
    """An `#if`: each branch's directive, and what is in that branch."""

    branches: list[tuple[str, list[Item]]]


# None stands for code, and for any other line that may not be precompiled.
Item = Installed | Own | MacroChange | Conditional | None
# A directive after its text. Code has an empty text and no directive.
_Line = tuple[str, Directive | None]


class FilePreamble(NamedTuple):
    """What a file starts with, without its include guard."""

    items: list[Item]
    guard: str
    is_included_once: bool
    real_path: str


@dataclass(frozen=True)
class Files:
    """The mirror as the compiler sees it with these include folders. Each file is read once."""

    build_folder: str
    tree: str
    folders: tuple[str, ...]
    _read_before: dict[str, FilePreamble] = field(default_factory=dict)

    @cached_property
    def resolver(self) -> Resolver:
        return Resolver.of(FileTree(), self.build_folder, self.folders)

    def preamble_of(self, path: str) -> FilePreamble:
        return self._read_before.get(path) or self._read_before.setdefault(path, self._read(path))

    def _read(self, path: str) -> FilePreamble:
        real = self.resolver.files.real(path)
        if not real.startswith(self.tree):
            return FilePreamble([None], "", False, real)
        lexed = lex(read_text(real))
        lines = [(lexed.text(each) if each else "", each) for each in lexed.directives_and_code()]
        lines, guard = _without_guard(lines)
        is_included_once = bool(guard) or any(text == "#pragma once" for text, _ in lines[:2])
        return FilePreamble(
            self._items(lines, path.rpartition("/")[0]), guard, is_included_once, real
        )

    def _items(self, lines: Iterable[_Line], folder: str) -> list[Item]:
        """The items up to the first None that is outside every condition."""
        top: list[Item] = []
        unclosed: list[Conditional] = []
        for text, directive in lines:
            keyword, header = (directive.keyword, directive.header) if directive else ("", None)
            if keyword in ("if", "ifdef", "ifndef"):
                unclosed.append(Conditional([(text, [])]))
            elif unclosed and keyword in ("elif", "elifdef", "elifndef", "else"):
                unclosed[-1].branches.append((text, []))
            elif text != "#pragma once":
                if unclosed and keyword == "endif":
                    item = _as_default(unclosed.pop())
                elif header and keyword == "include":
                    item = self._included(header, folder)
                else:
                    defined = _DEFINE.match(text)
                    item = (
                        MacroChange(defined[1], text, IDENTIFIER.findall(text))
                        if defined and text.isascii()
                        else None
                    )
                (unclosed[-1].branches[-1][1] if unclosed else top).append(item)
                if item is None and not unclosed:
                    break
        return [*top, None] if unclosed else top

    def _included(self, header: HeaderName, folder: str) -> Item:
        found = self.resolver.find(header.name, folder if header.is_quoted else None)
        if found and found.startswith(self.tree):
            return Own(found)
        return Installed(header.name) if _SAFE_TO_REPEAT.fullmatch(header.name) else None


def _as_default(conditional: Conditional) -> Item:
    """`#ifndef X`, `#define X` and `#endif` as one item. Any other `#if` stays as it is."""
    match conditional.branches:
        case [(directive, [MacroChange(name, text, words)])] if directive == f"#ifndef {name}":
            return MacroChange(name, f"{directive}\n{text}\n#endif", words)
    return conditional


def _without_guard(all_lines: Iterable[_Line]) -> tuple[list[_Line], str]:
    lines = [line for line in all_lines if not f"{line[0]} ".startswith("#line 1 ")]
    texts = [text for text, _ in lines]
    # hipify may have put an include above the guard.
    start = int(texts[:1] == ['#include "hip/hip_runtime.h"'])
    guard = texts[start].removeprefix("#ifndef ") if len(lines) > start + 2 else ""
    if guard and texts[start + 1] == f"#define {guard}" and texts[-1] == "#endif":
        return [*lines[:start], *lines[start + 2 : -1]], guard
    return lines, ""
