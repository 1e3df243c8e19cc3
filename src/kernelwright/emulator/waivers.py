"""Tells the emulator's engine, which starts this program, whether the project waives a fault.

The fault's record is standard input. If a comment `kernelwright: ignore[CODE]` stands at the line of
one of its places, the answer is a note for the run's result. Otherwise there is none.
"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from kernelwright.base.ignore_comments import ignored_in
from kernelwright.base.process import Limits, own_module_command
from kernelwright.base.text import read_if_present
from kernelwright.base.typed_json import convert, to_json
from kernelwright.emulator.findings import code_and_fix
from kernelwright.emulator.records import Fault, read_records
from kernelwright.emulator.source_lines import LineFinder


def command(finder: LineFinder) -> list[str]:
    """It takes one more word: the run's records, which name the libraries that were built later."""
    return [*own_module_command(__name__), to_json(finder)]


def main() -> None:
    finder, records = convert(json.loads(sys.argv[1]), LineFinder), Path(sys.argv[2])
    fault = convert(json.loads(os.fsdecode(sys.stdin.buffer.read())), Fault)
    later = [library for _, library in read_records(records, is_whole=True).kernels]
    sys.stdout.buffer.write(os.fsencode(_note(fault, finder, later)))


def _note(fault: Fault, finder: LineFinder, libraries: Sequence[Path]) -> str:
    code = code_and_fix(fault)[0].value
    lines = finder.find(fault.places, libraries, Limits().probe)
    for line in (lines[place] for place in fault.places if place in lines):
        # A comment with no name is for the porting rules: it must not hide a fault as well.
        if (line.number, code) in ignored_in(read_if_present(finder.root / line.file)):
            return f"{code} is waived at {line}"
    return ""
