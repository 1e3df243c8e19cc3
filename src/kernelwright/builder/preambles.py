"""The opening directives of each source, which may be precompiled in its place.

Only a file's own first includes and defines count, in their own order. So a precompiled header
never supplies an include that the file lacks, nor comes before a macro that should precede it.
"""

from __future__ import annotations

import os
import re
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from kernelwright.builder import includes
from kernelwright.builder.mirror import Mirror
from kernelwright.files import read_text
from kernelwright.project.model import Extension, Source

_TOKEN = re.compile(r'//[^\n]*|/\*.*?\*/|("(?:\\.|[^"\\\n])*")', re.DOTALL)
# The headers that cost a compile tens of seconds.
_HEAVY = re.compile(
    r"#include <(torch/(extension|all|torch|python|script|types|serialize/tensor)\.h"
    r"|ATen/(ATen|Functions|cuda/CUDAContext|hip/HIPContext)\.h)>"
)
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


def find_preambles(
    extension: Extension, sources: Sequence[Source], mirror: Mirror, found: includes.Scan
) -> dict[Source, Preamble]:
    groups: dict[object, dict[Source, tuple[str, ...]]] = {}
    guards: dict[Source, tuple[str, ...]] = {}
    for source in sources:
        # Where flags add to the search path or force an include, the order is not the file's own.
        if not any(re.match(r"-(include|imacros|iquote|isystem)", flag) for flag in source.flags):
            own = [Path(flag[2:]) for flag in source.flags if flag.startswith("-I")]
            folders = (*extension.includes, *(extension.root / folder for folder in own))
            walk = _Walk(extension, mirror, found.texts, folders, " ".join(source.flags), {})
            lines = tuple(walk.directives(source.path))
            guards[source] = tuple(filter(None, walk.entered.values()))
            if least := next((n for n, line in enumerate(lines, 1) if _HEAVY.fullmatch(line)), 0):
                groups.setdefault((source.on_device, source.flags, lines[:least]), {})[source] = (
                    lines
                )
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


@dataclass(frozen=True)
class _Walk:
    extension: Extension
    mirror: Mirror
    own_files: Mapping[Path, str]
    folders: Sequence[Path]
    flags: str
    # The project's headers that were entered, and their guard macros.
    entered: dict[Path, str]

    def directives(self, path: Path) -> Generator[str, None, bool]:
        """Yield a file's opening includes and defines. Return whether it has nothing else."""
        lines = list(_logical_lines(read_text(self.mirror.path(path))))
        guard = _include_guard_of(lines)
        if path in self.entered:
            return bool(guard) or "#pragma once" in lines[:2]
        if guard and (guard in self.flags or guard in self.entered.values()):
            return False
        self.entered[path] = guard
        for line in _without_include_guard(lines, guard):
            if included := re.fullmatch(r'#include ?(?:"(.+)"|<(.+)>)', line):
                name = included[1] or included[2]
                search_path = (path.parent, *self.folders) if included[1] else self.folders
                if header := next(includes.locate(name, search_path, self.extension), None):
                    if header not in self.own_files or not (yield from self.directives(header)):
                        return False
                elif _SAFE_TO_REPEAT.fullmatch(name):
                    yield f"#include <{name}>"
                else:
                    return False
            # <assert.h> reads NDEBUG anew each time that it is included.
            elif re.match(r"#(define|undef) (?!NDEBUG\b)", line) and line.isascii():
                yield line
            elif line not in ("#pragma once", "#line 1"):
                return False
        return True


def _logical_lines(text: str) -> Iterator[str]:
    code = _TOKEN.sub(lambda match: match[1] or " ", text.replace("\\\n", ""))
    return (
        re.sub(r"^#\s*(\w+)\s+", r"#\1 ", line.strip()) for line in code.split("\n") if line.strip()
    )


def _include_guard_of(lines: Sequence[str]) -> str:
    # hipify may have put an include, and a #line, above the guard.
    start = 2 if lines[1:2] == ["#line 1"] else 0
    name = lines[start].removeprefix("#ifndef ") if len(lines) > start + 2 else ""
    return name if name and lines[start + 1] == f"#define {name}" and lines[-1] == "#endif" else ""


def _without_include_guard(lines: Sequence[str], guard: str) -> Sequence[str]:
    if not guard:
        return lines
    start = lines.index(f"#ifndef {guard}")
    return [*lines[:start], *lines[start + 2 : -1]]
