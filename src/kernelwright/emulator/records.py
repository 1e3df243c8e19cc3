"""Reads what the processes of an emulated run recorded. `engine/records.h` defines the lines."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernelwright.checks import Code
from kernelwright.files import whole_lines

# After one of these a kernel is left unfinished, though the project did nothing wrong.
LIMITS = (Code.NOT_EMULATED, Code.TIMEOUT)


@dataclass(frozen=True)
class Place:
    role: str
    # Addresses in the code object: the instruction, then the calls that led to it.
    stack: tuple[int, ...]


@dataclass(frozen=True)
class Fault:
    code: Code
    message: str
    kernel: str = ""
    block: tuple[int, ...] = ()
    thread: tuple[int, ...] = ()
    code_object: str = ""
    places: tuple[Place, ...] = ()


@dataclass(frozen=True)
class Records:
    faults: tuple[Fault, ...]
    notes: tuple[str, ...]
    # Each kernel that ran, with the library that holds it.
    kernels: tuple[tuple[str, Path], ...]


def read_records(path: Path) -> Records:
    """The records without repeats, and without the faults that a limit may have caused."""
    lines: dict[str, list[dict[str, Any]]] = {"fault": [], "note": [], "ran": []}
    for line in dict.fromkeys(whole_lines(path, 0)):
        # A full disk can cut a line short. The process that wrote it then fails.
        with suppress(ValueError):
            record = json.loads(line.decode(errors="surrogateescape"))
            lines[record["kind"]].append(record)
    faults = [_fault(record) for record in lines["fault"]]
    trusted = next((n for n, fault in enumerate(faults) if fault.code in LIMITS), len(faults))
    lacks = [fault for fault in faults if fault.code == Code.NOT_EMULATED]
    # Past the deadline every kernel is stopped at once. Only the first one was running by then.
    overdue = [fault for fault in faults if fault.code == Code.TIMEOUT][:1]
    return Records(
        faults=(*faults[:trusted], *lacks, *overdue),
        notes=tuple(record["message"] for record in lines["note"]),
        kernels=tuple((record["kernel"], Path(record["library"])) for record in lines["ran"]),
    )


def record_lack(message: str) -> bool:
    """If this very process runs on the emulator, record what the emulator lacks, and say so."""
    path = os.environ.get("KERNELWRIGHT_EMULATOR_RECORDS")
    if path:
        record = {"kind": "fault", "code": Code.NOT_EMULATED, "message": message}
        with Path(path).open("a", encoding="utf-8") as file:
            file.write(json.dumps(record) + "\n")
    return bool(path)


def _fault(record: dict[str, Any]) -> Fault:
    return Fault(
        code=Code(record["code"]),
        message=record["message"],
        kernel=record.get("kernel", ""),
        block=tuple(record.get("block") or ()),
        thread=tuple(record.get("thread") or ()),
        code_object=record.get("object", ""),
        places=tuple(Place(p["role"], tuple(p["stack"])) for p in record.get("places", ())),
    )
