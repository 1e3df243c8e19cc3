"""Finds the user's own files in the output of a build that this tool did not run."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from kernelwright.diagnose.logs.messages import Location
from kernelwright.files import read_text

_NOT_THE_PROJECT = re.compile(
    r"(site|dist)-packages/(torch|_rocm|nvidia|pybind11)|/torch/include/|^/usr/(include|lib|bin|local/(cuda|inc))"
    r"|^/opt/rocm|/include/(hip|hipcub|rocprim|thrust|c\+\+|python3)|/lib/clang/|^sys/|^<"
)


def locate_in_project(root: Path, location: Location, source_line: str) -> Location | None:
    """Map a logged location to the project. None for torch's and the system's files."""
    if _NOT_THE_PROJECT.search(location.file):
        return None
    parts = [part for part in PurePosixPath(location.file).parts if part not in ("/", "..")]
    # In the copy that `--loader torch` builds, only the end of the path is the user's.
    if "torch-loader" in parts:
        parts = parts[parts.index("torch-loader") + 2 :]
    # The log may come from another machine, so try ever shorter ends of the path.
    for start in range(len(parts)):
        logged = "/".join(parts[start:])
        for name in _originals(logged):
            if text := read_text(root / name):
                line = (
                    location.line if name == logged else _original_line(text, location, source_line)
                )
                return Location(name, line)
    return location


def _originals(name: str) -> Iterator[str]:
    """What the file was called before torch's hipify renamed it, then the name itself."""
    plain = re.sub(r"\.hip$", ".cu", re.sub(r"_hip(\.\w+)$", r"\1", name))
    if "hip" in name:
        yield from (plain, re.sub(r"\.hip$", ".cu", name).replace("hip", "cuda"))
    yield name


def _original_line(text: str, location: Location, source_line: str) -> int:
    """hipify adds a line of its own at the top, and sometimes an include as well."""
    lines = text.splitlines()
    launches = re.search(r"__global__|__shared__|<<<|\b(thread|block)(Idx|Dim)", text)
    has_runtime = re.search(r"cuda_runtime\.h|hip_runtime\.h|include <cuda\.h>", text)
    likely = location.line - (2 if launches and not has_runtime else 1)
    candidates = [n for n in (likely, location.line - 1, location.line - 2) if 0 < n <= len(lines)]

    def likeness(number: int) -> float:
        return difflib.SequenceMatcher(None, lines[number - 1].strip(), source_line).ratio()

    return max(candidates, key=likeness if source_line else lambda _: 0, default=location.line)
