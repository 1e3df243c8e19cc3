"""The instructions of a listing that may get a note, each with its position in the source."""

from __future__ import annotations

import json
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from kernelwright.base.process import run

# A file, and a line and a column that count from 1. They are 0 where the compiler does not know.
Position = tuple[str, int, int]

# The halves of a ds_read2 or ds_write2 may be for two arrays, with the position of either.
_ACTIONS = {
    "load": r"(?:flat|global|s)_load_|ds_read_",
    "store": r"(?:flat|global)_store_|ds_write_",
    "atomic": r"(?:flat|global)_atomic_|ds_(?:add|sub|min|max|inc|dec|and|x?or|wrxchg|cmpst|pk_add)_",
    "check": r"s_trap|[sv]_cmp_(?:eq|ne|lg)_u64",
    "double_store": r"ds_write2",
}
_ACTION = "|".join(f"(?P<{name}>{pattern})" for name, pattern in _ACTIONS.items())
_LINE = re.compile(rf"\t(?:{_ACTION})")
_SCALAR_LOAD = re.compile(r"\ts_load_\w+ \S+ s\[(\d+)")
_SCALAR_RESULT = re.compile(r"\t\w+ s\[?(\d+)(?::(\d+))?")


class NoPositions(Exception):
    """The symbolizer is missing, or failed."""


class Instruction(NamedTuple):
    address: int
    # The heading of its function in the listing.
    function: str
    # A key of _ACTIONS.
    action: str
    stores_to_shared: bool
    # Its own, then those of the calls that were inlined.
    positions: tuple[Position, ...] = ()


def instructions_in(
    decoded: Path, symbolizer: Sequence[str], limit: float, *, with_global: bool
) -> list[Instruction]:
    """Those that have a position. Without `with_global`, none that reach only global memory."""
    left_out = () if with_global else ("\tglobal_", "\ts_load_")
    listed = _listed(decoded / "listing.txt")
    found = [instruction for line, instruction in listed if not line.startswith(left_out)]
    positions = _positions(decoded / "code.elf", found, symbolizer, limit) if found else {}
    return [
        each._replace(positions=positions[each.address])
        for each in found
        if each.address in positions
    ]


def _listed(listing: Path) -> Iterator[tuple[str, Instruction]]:
    function, written = "", set[int]()
    with listing.open(errors="replace") as lines:
        for line in lines:
            if line.endswith(">:\n"):
                function, written = line, set()
            # The loads of a kernel's arguments have no position of their own.
            base = _SCALAR_LOAD.match(line)
            if (match := _LINE.match(line)) and not (base and int(base[1]) not in written):
                address = int(line.partition("// ")[2].partition(":")[0], 16)
                is_shared_store = line.startswith("\tds_write")
                yield line, Instruction(address, function, str(match.lastgroup), is_shared_store)
            if result := _SCALAR_RESULT.match(line):
                written.update(range(int(result[1]), int(result[2] or result[1]) + 1))


def _positions(
    code_object: Path, instructions: Sequence[Instruction], symbolizer: Sequence[str], limit: float
) -> dict[int, tuple[Position, ...]]:
    options = [f"--obj={code_object}", "--output-style=JSON", "--inlines", "--functions=none"]
    # There may be more addresses than a command can hold, and more output than the guard keeps.
    with_files = ["/bin/sh", "-c", 'exec "$@" < addresses > positions', "sh"]
    with tempfile.TemporaryDirectory(dir=code_object.parents[1]) as folder:
        Path(folder, "addresses").write_text("".join(f"{i.address:#x}\n" for i in instructions))
        result = run([*with_files, *symbolizer, *options], limit=limit, cwd=Path(folder))
        if not result.ok:
            raise NoPositions
        with Path(folder, "positions").open(errors="surrogateescape") as lines:
            return {
                int(entry["Address"], 16): tuple(
                    (each["FileName"], each["Line"], each["Column"]) for each in entry["Symbol"]
                )
                for entry in map(json.loads, lines)
                if entry.get("Symbol") and entry["Symbol"][0]["Line"]
            }
