"""Finds the user's own file and line for an address in device code."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from kernelwright.base import process
from kernelwright.builder.mirror.tree import Mirror
from kernelwright.emulator import decode
from kernelwright.emulator.records import Fault, Place
from kernelwright.toolchain.model import Toolchain


@dataclass(frozen=True)
class Line:
    file: str
    number: int

    def __str__(self) -> str:
        return f"{self.file}:{self.number}"


def find_lines(
    faults: Sequence[Fault],
    libraries: Sequence[Path],
    root: Path,
    toolchain: Toolchain,
    limit: float,
) -> dict[tuple[str, Place], Line]:
    """For each place in each code object, the innermost line that is in the project's files."""
    # A trial library lies one folder further down than others.
    folders = (folder for library in libraries for folder in library.parents[:2])
    mirrors = [Mirror(each.resolve(), root) for each in folders if (each / "src").is_symlink()]
    found = {}
    for code_object in {fault.code_object for fault in faults} - {""}:
        places = {p for fault in faults if fault.code_object == code_object for p in fault.places}
        addresses = sorted({address for place in places for address in place.stack})
        frames = _symbolize(code_object, addresses, toolchain, limit) if addresses else {}
        for place in places:
            lines = (line for address in place.stack for line in frames.get(address, ()))
            if own := next(filter(None, (_in_project(n, mirrors, root) for n in lines)), None):
                found[code_object, place] = own
    return found


def _symbolize(
    code_object: str, addresses: Sequence[int], toolchain: Toolchain, limit: float
) -> dict[int, list[Line]]:
    """Each address's lines: its own, then those of the calls that were inlined."""
    program = decode.llvm_program(toolchain, "llvm-symbolizer")
    options = [f"--obj={code_object}", "--output-style=JSON", "--inlines", "--functions=none"]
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
    for mirror in mirrors if line.number else ():
        original = mirror.original(line.file)
        # The mirror has a file that the project has not, such as a string of `load_inline`.
        if original and (mirror.folder / line.file).exists():
            return Line(os.path.relpath(original, root), line.number)
    return None
