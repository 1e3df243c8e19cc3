"""Finds the user's own files in the output of a build that this tool did not run."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from kernelwright.base.text import read_text
from kernelwright.diagnose.logs.messages import Location

_NOT_THE_PROJECT = re.compile(
    r"(site|dist)-packages/(torch|_rocm|nvidia|pybind11)|/torch/include/|^/usr/(include|lib|bin|local/(cuda|inc))"
    r"|^/opt/rocm|/include/(hip|hipcub|rocprim|thrust|c\+\+|python3)|/lib/clang/|^sys/|^<"
)


# Of a longer path, only the end is tried.
_MAX_PARTS = 20


@dataclass(frozen=True)
class ProjectFiles:
    """Each file is looked up and read once, however many errors it has."""

    root: Path
    _found: dict[str, tuple[str, bool] | None] = field(default_factory=dict)
    _names: set[str] = field(default_factory=set)
    _lines: dict[str, tuple[list[str], int]] = field(default_factory=dict)

    def locate(self, location: Location, source_line: str) -> Location | None:
        """Map a logged location to the project. None for torch's and the system's files."""
        if _NOT_THE_PROJECT.search(location.file):
            return None
        if location.file not in self._found:
            self._found[location.file] = self._find(location.file)
        if (found := self._found[location.file]) is None:
            return location
        name, was_hipified = found
        self._names.add(name)
        line = self._original_line(name, location.line, source_line) if was_hipified else None
        return Location(name, line or location.line)

    def lines_of(self, name: str) -> list[str]:
        """The lines of a file that `locate` has found. A log may also name files that are not here."""
        return self._read(name)[0] if name in self._names else []

    def _read(self, name: str) -> tuple[list[str], int]:
        """A file's lines, and how many hipify adds: one at the top, and sometimes an include."""
        if name not in self._lines:
            text = ""
            with suppress(OSError):
                text = read_text(self.root / name)
            launches = re.search(r"__global__|__shared__|<<<|\b(thread|block)(Idx|Dim)", text)
            has_runtime = re.search(r"cuda_runtime\.h|hip_runtime\.h|include <cuda\.h>", text)
            self._lines[name] = text.splitlines(), 2 if launches and not has_runtime else 1
        return self._lines[name]

    def _find(self, file: str) -> tuple[str, bool] | None:
        """The project's name for a file, and whether the logged one is hipify's translation of it."""
        parts = [part for part in file.split("/")[-_MAX_PARTS:] if part not in ("", ".", "..")]
        # In the copy that `--loader torch` builds, only the end of the path is the user's.
        if "torch-loader" in parts:
            parts = parts[parts.index("torch-loader") + 2 :]
        # The log may come from another machine, so try ever shorter ends of the path.
        for start in range(len(parts)):
            logged = "/".join(parts[start:])
            for name in _originals(logged):
                with suppress(OSError, ValueError):  # No file can have such a name.
                    if (self.root / name).is_file():
                        return name, name != logged
        return None

    def _original_line(self, name: str, line: int, source_line: str) -> int | None:
        lines, added = self._read(name)
        candidates = [n for n in (line - added, line - 1, line - 2) if 0 < n <= len(lines)]
        logged = set(re.findall(r"\w+", source_line))

        def similarity(number: int) -> float:
            words = set(re.findall(r"\w+", lines[number - 1][:400]))
            return len(words & logged) / (len(words | logged) or 1)

        return max(candidates, key=similarity, default=None)


def _originals(name: str) -> Iterator[str]:
    """What the file was called before torch's hipify renamed it, then the name itself."""
    plain = re.sub(r"\.hip$", ".cu", re.sub(r"_hip(\.\w+)$", r"\1", name))
    if "hip" in name:
        yield from (plain, re.sub(r"\.hip$", ".cu", name).replace("hip", "cuda"))
    yield name
