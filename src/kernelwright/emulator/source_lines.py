"""Finds the user's own file and line for a place in device code, host code or Python."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from kernelwright.base import process
from kernelwright.base.files import name_in_project
from kernelwright.builder.mirror.tree import Mirror
from kernelwright.emulator.hiprtc.lines import is_compiled_source, origin_of
from kernelwright.emulator.records import Place

# A module is compiled from the project's own files, with no mirror. Other suffixes are left out,
# since a toolchain's headers may lie in the project's folder too.
_MODULE_SOURCES = (".py", ".hip", ".cu", ".cuh")
# torch.compile names what it writes by a hash, in whichever folder it is told to.
_GENERATED = re.compile(r"c[a-z2-7]{51}\.py")


@dataclass(frozen=True)
class Line:
    file: str
    number: int

    def __str__(self) -> str:
        return f"{self.file}:{self.number}"


@dataclass(frozen=True)
class LineFinder:
    root: Path
    symbolizer: tuple[str, ...]
    # Those of the project that were built before the run.
    libraries: tuple[Path, ...]

    def find(
        self, places: Collection[Place], later_libraries: Sequence[Path], limit: float
    ) -> dict[Place, Line]:
        """For each place, the innermost line that is in the project's files."""
        frames = self.frames(places, later_libraries, limit)
        return {place: lines[0] for place, lines in frames.items() if lines}

    def frames(
        self, places: Collection[Place], later_libraries: Sequence[Path], limit: float
    ) -> dict[Place, list[Line]]:
        """For each place, that line and then those of the calls to it."""
        libraries = {*self.libraries, *(library.resolve() for library in later_libraries)}
        # A trial library lies one folder further down than others.
        folders = sorted({each for library in libraries for each in library.parents[:2]})
        mirrors = [Mirror(f.resolve(), self.root) for f in folders if (f / "src").is_symlink()]
        found = {place: [line] for place in places if (line := _script_line(place, self.root))}
        for file in {place.object for place in places if place.stack}:
            own = {place for place in places if place.object == file}
            addresses = sorted({address for place in own for address in place.stack})
            frames = _symbolize(file, addresses, self.symbolizer, limit)
            for place in own:
                lines = (line for address in place.stack for line in frames.get(address, ()))
                in_project = (_in_project(line, mirrors, self.root) for line in lines)
                found[place] = list(filter(None, in_project)) or found.get(place, [])
        return found


def _script_line(place: Place, root: Path) -> Line | None:
    return _under(root, Line(place.script, place.line)) if place.script else None


def _under(root: Path, line: Line) -> Line | None:
    """The line with its file named from the root, if it is there and is the project's own."""
    name = name_in_project(line.file, root)
    return Line(name, line.number) if name and not _GENERATED.fullmatch(Path(name).name) else None


def _symbolize(
    file: str, addresses: Sequence[int], program: Sequence[str], limit: float
) -> dict[int, list[Line]]:
    """Each address's lines: its own, then those of the calls that were inlined."""
    options = [f"--obj={file}", "--output-style=JSON", "--inlines", "--functions=none"]
    # Where that variable is set, the symbolizer would ask a server for missing line tables.
    env = {"DEBUGINFOD_URLS": None}
    command = [*program, *options, *map(hex, addresses)]
    result = process.run(command, limit=limit, env=env, with_errors=False)
    # A fault without its line is still a fault.
    with suppress(ValueError, KeyError):
        return {
            int(entry["Address"], 16): [Line(f["FileName"], f["Line"]) for f in entry["Symbol"]]
            for entry in json.loads(result.output)
        }
    return {}


def _in_project(line: Line, mirrors: Sequence[Mirror], root: Path) -> Line | None:
    if not line.number:
        return None
    for mirror in mirrors:
        original = mirror.original(line.file)
        # The mirror has a file that the project has not, such as a string of `load_inline`.
        if original and (mirror.folder / line.file).exists():
            return Line(os.path.relpath(original, root), line.number)
    if is_compiled_source(Path(line.file)):
        origin = origin_of(Path(line.file), line.number, root)
        return origin and Line(str(origin[0].relative_to(root)), origin[1])
    is_unmirrored = Path(line.file).is_absolute() and line.file.endswith(_MODULE_SOURCES)
    return _under(root, line) if is_unmirrored else None
