"""Reads what the processes of an emulated run recorded. `engine/records.h` defines the lines."""

from __future__ import annotations

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib import import_module, util
from pathlib import Path
from typing import Any

import msgspec

from kernelwright.base.graphs import grouped
from kernelwright.base.text import GrowingFile

# After one of these a kernel is left unfinished, though the project may have done nothing wrong.
_LIMITS = ("not-emulated", "timeout", "no-room", "emulator-failed", "other-triton")


@dataclass(frozen=True)
class Place:
    role: str
    # Addresses in that file: the instruction, then the calls that led to it.
    stack: tuple[int, ...]
    # The ELF file that holds the line tables.
    object: str
    # For host code: a line of Python, which stands in if none of those is in the project.
    script: str = ""
    line: int = 0


@dataclass(frozen=True)
class Fault:
    # One of those in engine/records.h.
    code: str
    message: str
    kernel: str = ""
    block: tuple[int, ...] | None = None
    thread: tuple[int, ...] | None = None
    places: tuple[Place, ...] = ()
    # Whether a sound program might do this too.
    is_warning: bool = False
    # For a Triton kernel: the configuration that its autotuner gave it, if it has one.
    is_triton: bool = False
    configuration: str = ""

    @property
    def is_limit(self) -> bool:
        return self.code in _LIMITS


@dataclass(frozen=True)
class Records:
    faults: tuple[Fault, ...]
    notes: tuple[str, ...]
    # Each kernel of a library that ran, with that library.
    kernels: tuple[tuple[str, Path], ...]
    # The names of the kernels that ran from modules, as Triton's and hipRTC's do.
    module_kernels: frozenset[str] = frozenset()


def read_records(path: Path, *, is_whole: bool) -> Records:
    """The records without repeats, and without the faults that a limit may have caused."""
    lines: dict[str, list[dict[str, Any]]] = {"fault": [], "note": [], "ran": [], "triton": []}
    for line in dict.fromkeys(GrowingFile(path).new_lines()):
        # A full disk can cut a line short. The records are then not whole.
        with suppress(ValueError):
            record = json.loads(line.decode(errors="surrogateescape"))
            lines[record["kind"]].append(record)
    faults = _with_triton(msgspec.convert(lines["fault"], list[Fault]), lines["triton"])
    trusted = next((n for n, fault in enumerate(faults) if fault.is_limit), len(faults))
    limits = [fault for fault in faults if fault.is_limit and fault.code != "timeout"]
    # Past the deadline every kernel is stopped at once. Only the first one was running by then.
    overdue = [fault for fault in faults if fault.code == "timeout"][:1]
    lost = Fault("lost", f"the emulator could not write all that it found to {path}")
    ran = lines["ran"]
    return Records(
        faults=(*faults[:trusted], *limits, *overdue, *(() if is_whole else (lost,))),
        notes=tuple(record["message"] for record in lines["note"]),
        kernels=tuple((r["kernel"], Path(r["library"])) for r in ran if not r["is_module"]),
        module_kernels=frozenset(record["kernel"] for record in ran if record["is_module"]),
    )


def _with_triton(faults: list[Fault], records: list[dict[str, Any]]) -> list[Fault]:
    """child/kernelwright_triton/ records the checksum of each code object that Triton loads."""
    # Several may compile to the same code, as when they differ only in the grid.
    configurations = grouped((record["image"], record["configuration"]) for record in records)

    def described(fault: Fault) -> Fault:
        with suppress(OSError, IndexError, KeyError):
            image = hashlib.sha256(Path(fault.places[0].object).read_bytes()).hexdigest()
            possible = "; or ".join(sorted(set(configurations[image]) - {""}))
            return replace(fault, is_triton=True, configuration=possible)
        return fault

    return [described(fault) if records and fault.kernel else fault for fault in faults]


def record_lack(message: str) -> bool:
    """If this very process runs on the emulator, record what the emulator lacks, and say so."""
    is_emulated = util.find_spec("kernelwright_device") is not None
    if is_emulated:
        import_module("kernelwright_device.native").record("not-emulated", message)
    return is_emulated
