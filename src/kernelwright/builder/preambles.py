"""The opening directives of each source, which may be precompiled in its place.

Only a file's own first includes and defines count, in their own order. So a precompiled header
never supplies an include that the file lacks, nor comes before a macro that should precede it.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import NamedTuple

from kernelwright.builder import search_path
from kernelwright.builder.directives import logical_lines
from kernelwright.builder.plan import Plan, Step
from kernelwright.files import file_name, read_text
from kernelwright.project.model import Source

# Compilers stop at this depth of includes.
_DEEPEST = 200
# The headers that cost a compile tens of seconds.
_HEAVY_NAMES = (
    r"(torch/(extension|all|torch|python|script|types|serialize/tensor)\.h"
    r"|ATen/(ATen|Functions|cuda/CUDAContext|hip/HIPContext)\.h)"
)
_HEAVY = re.compile(rf"#include <{_HEAVY_NAMES}>")
_NAMES_HEAVY = re.compile(rf'["<]{_HEAVY_NAMES}')
_INCLUDE = re.compile(r'#include ?(?:"([^\0]+)"|<([^\0]+)>)')
# <assert.h> reads NDEBUG anew each time that it is included.
_DEFINE = re.compile(r"#(define|undef) (?!NDEBUG\b)")
_REORDERS = re.compile(r"--?(include|imacros|iquote|isystem|idirafter|pre-include)")
# Headers that are known to do nothing when they are included a second time.
_SAFE_TO_REPEAT = re.compile(
    r"(torch|ATen|c10|pybind11|hip\w*|roc\w+|thrust|cub|sys)/[\w/.-]+|[a-z_]+"
    r"|(cuda\w*|cublas\w*|Python|std\w+|math|string|float|limits|assert|omp)\.h"
)


@dataclass(frozen=True)
class Preamble:
    lines: tuple[str, ...]
    # The number of lines up to the first expensive include. Fewer are not worth precompiling.
    least: int
    # The number of lines to precompile, which all of its peers begin with too.
    shared: int
    # The sources, this one included, that could use the same precompiled header.
    peers: int
    # The include guards that were passed over, and so are not defined when it is precompiled.
    include_guards: tuple[str, ...]


def _candidates(plan: Plan) -> Iterator[Source]:
    """The sources that reach an expensive header, and whose compiler could precompile it."""
    scan, target = plan.scan, plan.target
    if plan.options.pch and plan.extension.uses_torch and target.torch:
        heavy = {f for f in scan.includes for name in scan.names_in(f) if _NAMES_HEAVY.match(name)}
        for source in plan.extension.sources if heavy else ():
            is_able = target.backend.precompiles or not source.on_device
            if is_able and not heavy.isdisjoint(scan.reach(source.path)):
                yield source


def find_preambles(plan: Plan) -> dict[Source, Preamble]:
    groups: dict[object, dict[Source, tuple[str, ...]]] = {}
    guards: dict[Source, tuple[str, ...]] = {}
    files_for = cache(partial(_Files, os.path.realpath(plan.folder), f"{plan.mirror.tree}/"))
    chosen = set(_candidates(plan))
    for step in plan.compiles:
        source = step.source
        # Where flags add to the search path or force an include, the order is not the file's own.
        if source and source in chosen and not any(map(_REORDERS.match, source.flags)):
            walk = _Walk(files_for(_include_folders(step)), " ".join(source.flags))
            if path := walk.files.find(".", step.inputs[0]):
                walk.enter(path)
            lines = tuple(walk.lines)
            guards[source] = tuple(walk.guards)
            if least := next((n for n, line in enumerate(lines, 1) if _HEAVY.fullmatch(line)), 0):
                kind = (source.on_device, source.flags, lines[:least])
                groups.setdefault(kind, {})[source] = lines
    preambles: dict[Source, Preamble] = {}
    for group in groups.values():
        common = os.path.commonprefix(list(group.values()))  # noqa: RUF071
        # End the precompiled header at the last expensive include, so that more files can reuse it.
        expensive = [
            n
            for n, line in enumerate(common, 1)
            if re.match(r"#include <(torch|ATen|c10|hipcub|thrust)/", line)
        ]
        least = next(n for n, line in enumerate(common, 1) if _HEAVY.fullmatch(line))
        for source, lines in group.items():
            preambles[source] = Preamble(lines, least, expensive[-1], len(group), guards[source])
    return preambles


def _include_folders(step: Step) -> tuple[str, ...]:
    folders = search_path.paths_in(step.argv)[0]
    return tuple(folder for folder in folders if not folder.startswith("sys/"))


class _Opening(NamedTuple):
    """What a file starts with, without its include guard."""

    # Lines to precompile; the project's headers, each as (path,); and None for anything else.
    items: Sequence[str | tuple[str] | None]
    guard: str
    is_included_once: bool
    real_path: str


@dataclass(frozen=True)
class _Files:
    """The mirror as the compiler sees it with these include folders. Each file is read once."""

    build_folder: str
    tree: str
    folders: tuple[str, ...]
    _openings: dict[str, _Opening] = field(default_factory=dict)
    _real_folders: dict[str, str] = field(default_factory=dict)

    def opening(self, path: str) -> _Opening:
        return self._openings.get(path) or self._openings.setdefault(path, self._read(path))

    def find(self, folder: str, name: str) -> str | None:
        """The file's path, with its folder's real one, so that a loop of links gives no new path."""
        inner, _, base = (name if name[0] == "/" else f"{folder}/{name}").rpartition("/")
        if inner not in self._real_folders:
            self._real_folders[inner] = os.path.realpath(os.path.join(self.build_folder, inner))
        path = f"{self._real_folders[inner]}/{base}"
        return path if path in self._openings or os.path.isfile(path) else None

    def _read(self, path: str) -> _Opening:
        real = os.path.realpath(path) if os.path.islink(path) else path
        if not real.startswith(self.tree):
            return _Opening([None], "", False, real)
        lines, guard = _without_guard(logical_lines(read_text(real)))
        items: list[str | tuple[str] | None] = []
        for line in lines:
            if line != "#pragma once":
                items.append(self._item(line, path))
                if items[-1] is None:
                    break
        return _Opening(items, guard, bool(guard) or "#pragma once" in lines[:2], real)

    def _item(self, line: str, path: str) -> str | tuple[str] | None:
        included = _INCLUDE.fullmatch(line)
        if included is None:
            return line if _DEFINE.match(line) and line.isascii() else None
        name = included[1] or included[2]
        for folder in (path.rpartition("/")[0], *self.folders) if included[1] else self.folders:
            if header := self.find(folder, file_name(name)):
                return (header,)
        return f"#include <{name}>" if _SAFE_TO_REPEAT.fullmatch(name) else None


@dataclass(frozen=True)
class _Walk:
    """Collects one source's opening includes and defines."""

    files: _Files
    flags: str
    lines: list[str] = field(default_factory=list)
    # The project's headers that were entered, and their guard macros.
    entered: set[str] = field(default_factory=set)
    guards: dict[str, None] = field(default_factory=dict)

    def enter(self, path: str, depth: int = 0) -> bool:
        """Add a file's lines. Return whether it has nothing else."""
        items, guard, is_included_once, real_path = self.files.opening(path)
        if real_path in self.entered:
            return is_included_once
        if depth > _DEEPEST or (guard and (guard in self.flags or guard in self.guards)):
            return False
        if guard:
            self.guards[guard] = None
        self.entered.add(real_path)
        for item in items:
            if isinstance(item, str):
                self.lines.append(item)
            elif item is None or not self.enter(item[0], depth + 1):
                return False
        return True


def _without_guard(all_lines: Iterable[str]) -> tuple[list[str], str]:
    lines = [line for line in all_lines if not f"{line} ".startswith("#line 1 ")]
    # hipify may have put an include above the guard.
    start = int(lines[:1] == ['#include "hip/hip_runtime.h"'])
    guard = lines[start].removeprefix("#ifndef ") if len(lines) > start + 2 else ""
    if guard and lines[start + 1] == f"#define {guard}" and lines[-1] == "#endif":
        return [*lines[:start], *lines[start + 2 : -1]], guard
    return lines, ""
