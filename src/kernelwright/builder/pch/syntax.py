"""The directives with which a project's file starts, as a tree of its conditions."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from kernelwright.base.text import file_name, read_text
from kernelwright.builder.directives import logical_lines

_DIRECTIVE = re.compile(r"#\s*(\w*)")
_INCLUDE = re.compile(r'#include ?(?:"([^\0]+)"|<([^\0]+)>)')
# <assert.h> reads NDEBUG anew each time that it is included.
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


class Macro(NamedTuple):
    """A `#define` or `#undef`, with the `#ifndef` around it if it only gives a default."""

    name: str
    text: str


class Choice(NamedTuple):
    """An `#if`: each branch's directive, and what is in that branch."""

    branches: list[tuple[str, list[Item]]]


# None stands for code, and for any other line that may not be precompiled.
Item = Installed | Own | Macro | Choice | None


class Opening(NamedTuple):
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
    _openings: dict[str, Opening] = field(default_factory=dict)
    _real_folders: dict[str, str] = field(default_factory=dict)

    def opening(self, path: str) -> Opening:
        return self._openings.get(path) or self._openings.setdefault(path, self._read(path))

    def find(self, folder: str, name: str) -> str | None:
        """The file's path, with its folder's real one, so that a loop of links gives no new path."""
        inner, _, base = (name if name[0] == "/" else f"{folder}/{name}").rpartition("/")
        if inner not in self._real_folders:
            self._real_folders[inner] = os.path.realpath(os.path.join(self.build_folder, inner))
        path = f"{self._real_folders[inner]}/{base}"
        return path if path in self._openings or os.path.isfile(path) else None

    def _read(self, path: str) -> Opening:
        real = os.path.realpath(path) if os.path.islink(path) else path
        if not real.startswith(self.tree):
            return Opening([None], "", False, real)
        lines, guard = _without_guard(logical_lines(read_text(real)))
        is_included_once = bool(guard) or "#pragma once" in lines[:2]
        items = self._items((line for line in lines if line != "#pragma once"), path)
        return Opening(items, guard, is_included_once, real)

    def _items(self, lines: Iterable[str], path: str) -> list[Item]:
        """The items up to the first None that is outside every condition."""
        top: list[Item] = []
        unclosed: list[Choice] = []
        for line in lines:
            directive = _DIRECTIVE.match(line)
            kind = directive[1] if directive else ""
            if kind in ("if", "ifdef", "ifndef"):
                unclosed.append(Choice([(line, [])]))
            elif unclosed and kind in ("elif", "elifdef", "elifndef", "else"):
                unclosed[-1].branches.append((line, []))
            else:
                is_end = unclosed and kind == "endif"
                item = _as_default(unclosed.pop()) if is_end else self._item(line, path)
                (unclosed[-1].branches[-1][1] if unclosed else top).append(item)
                if top[-1:] == [None]:
                    break
        return [*top, None] if unclosed else top

    def _item(self, line: str, path: str) -> Item:
        included = _INCLUDE.fullmatch(line)
        if included is None:
            defined = _DEFINE.match(line)
            return Macro(defined[1], line) if defined and line.isascii() else None
        name = included[1] or included[2]
        if included[1] and (header := self.find(path.rpartition("/")[0], file_name(name))):
            return Own(header)
        for folder in self.folders:
            if header := self.find(folder, file_name(name)):
                if folder.startswith("src"):
                    return Own(header)
                break
        return Installed(name) if _SAFE_TO_REPEAT.fullmatch(name) else None


def _as_default(choice: Choice) -> Item:
    """`#ifndef X`, `#define X` and `#endif` as one item. Any other choice stays as it is."""
    match choice.branches:
        case [(directive, [Macro(name, text)])] if directive == f"#ifndef {name}":
            return Macro(name, f"{directive}\n{text}\n#endif")
    return choice


def _without_guard(all_lines: Iterable[str]) -> tuple[list[str], str]:
    lines = [line for line in all_lines if not f"{line} ".startswith("#line 1 ")]
    # hipify may have put an include above the guard.
    start = int(lines[:1] == ['#include "hip/hip_runtime.h"'])
    guard = lines[start].removeprefix("#ifndef ") if len(lines) > start + 2 else ""
    if guard and lines[start + 1] == f"#define {guard}" and lines[-1] == "#endif":
        return [*lines[:start], *lines[start + 2 : -1]], guard
    return lines, ""
