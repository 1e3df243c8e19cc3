"""The opening directives of each source, which may be precompiled in its place.

Only a file's own first includes and defines count, in their own order. So a precompiled header
never supplies an include that the file lacks, nor comes before a macro that should precede it.
"""

from __future__ import annotations

import os
import re
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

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


def candidates(plan: Plan) -> Iterator[Source]:
    """The sources that reach an expensive header, and whose compiler could precompile it."""
    scan, target = plan.scan, plan.target
    if plan.options.pch and plan.extension.uses_torch and target.torch:
        heavy = {f for f in scan.includes if any(map(_NAMES_HEAVY.fullmatch, scan.names_in(f)))}
        for source in plan.extension.sources if heavy else ():
            is_able = target.backend.precompiles or not source.on_device
            if is_able and not heavy.isdisjoint(scan.reach(source.path)):
                yield source


def find_preambles(plan: Plan) -> dict[Source, Preamble]:
    groups: dict[object, dict[Source, tuple[str, ...]]] = {}
    guards: dict[Source, tuple[str, ...]] = {}
    files, chosen = _Files(os.path.realpath(plan.folder), plan.mirror.tree), set(candidates(plan))
    for step in plan.compiles:
        source = step.source
        # Where flags add to the search path or force an include, the order is not the file's own.
        if source and source in chosen and not any(map(_REORDERS.match, source.flags)):
            walk = _Walk(files, _include_folders(step), " ".join(source.flags))
            lines = tuple(walk.directives(os.path.join(files.folder, step.inputs[0])))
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


@dataclass(frozen=True)
class _Opening:
    """A file's lines up to its first code, without its include guard."""

    real_path: str
    lines: Sequence[str]
    guard: str
    is_included_once: bool


@dataclass(frozen=True)
class _Files:
    """The mirror as the compiler sees it. All sources share this, so each file is read once."""

    folder: str
    tree: str
    _openings: dict[str, _Opening | None] = field(default_factory=dict)
    _found: dict[tuple[str, str, tuple[str, ...]], str | None] = field(default_factory=dict)

    def opening(self, path: str) -> _Opening | None:
        """None for a file that is not one of the mirror's copies."""
        if path not in self._openings:
            real = os.path.realpath(path)
            if real not in self._openings:
                self._openings[real] = _read(real) if real.startswith(f"{self.tree}/") else None
            self._openings[path] = self._openings[real]
        return self._openings[path]

    def find(self, name: str, beside: str, folders: tuple[str, ...]) -> str | None:
        if (name, beside, folders) not in self._found:
            tops = (beside, *folders) if beside else folders
            paths = (os.path.join(self.folder, top, file_name(name)) for top in tops)
            self._found[name, beside, folders] = next(filter(os.path.isfile, paths), None)
        return self._found[name, beside, folders]


@dataclass(frozen=True)
class _Walk:
    files: _Files
    folders: tuple[str, ...]
    flags: str
    # The project's headers that were entered, and their guard macros.
    entered: set[str] = field(default_factory=set)
    guards: dict[str, None] = field(default_factory=dict)

    def directives(self, path: str, depth: int = 0) -> Generator[str, None, bool]:
        """Yield a file's opening includes and defines. Return whether it has nothing else."""
        opening = self.files.opening(path)
        if opening is None or depth > _DEEPEST:
            return False
        if opening.real_path in self.entered:
            return opening.is_included_once
        if opening.guard:
            if opening.guard in self.flags or opening.guard in self.guards:
                return False
            self.guards[opening.guard] = None
        self.entered.add(opening.real_path)
        for line in opening.lines:
            if included := _INCLUDE.fullmatch(line):
                name = included[1] or included[2]
                beside = path.rpartition("/")[0] if included[1] else ""
                if header := self.files.find(name, beside, self.folders):
                    if not (yield from self.directives(header, depth + 1)):
                        return False
                elif _SAFE_TO_REPEAT.fullmatch(name):
                    yield f"#include <{name}>"
                else:
                    return False
            # <assert.h> reads NDEBUG anew each time that it is included.
            elif re.match(r"#(define|undef) (?!NDEBUG\b)", line) and line.isascii():
                yield line
            elif line != "#pragma once":
                return False
        return True


def _read(path: str) -> _Opening:
    lines = [n for n in logical_lines(read_text(Path(path))) if not re.match(r"#line 1\b", n)]
    # hipify may have put an include above the guard.
    start = int(lines[:1] == ['#include "hip/hip_runtime.h"'])
    guard = lines[start].removeprefix("#ifndef ") if len(lines) > start + 2 else ""
    if guard and lines[start + 1] == f"#define {guard}" and lines[-1] == "#endif":
        lines = [*lines[:start], *lines[start + 2 : -1]]
    else:
        guard = ""
    code = next((n for n, line in enumerate(lines) if line[0] != "#"), len(lines))
    return _Opening(path, lines[: code + 1], guard, bool(guard) or "#pragma once" in lines[:2])
