"""Notes for the engine on what the source says of an instruction, and the machine code does not.

The line table gives each instruction's line and column, and the text there gives the note.
`engine/source_notes.h` says what each kind means.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from kernelwright.base.cache import cached
from kernelwright.base.stamps import stamp
from kernelwright.binary import elf
from kernelwright.emulator.source_notes.arrays import Array, Use, array_uses
from kernelwright.emulator.source_notes.instructions import (
    Instruction,
    NoPositions,
    Position,
    instructions_in,
)

# Changes whenever the notes of one code object and its sources would.
_FORMAT = 3
_MASK_CHECKS = (b"__hip_check_mask", b"__hip_do_sync")
_ASSEMBLY = (b"asm", b"__asm")


class _Kind(IntEnum):
    SHARED_ARRAY = 0
    GLOBAL_ARRAY = 1
    MASK_CHECK = 2
    ASSEMBLY = 3


def notes_for(decoded: Path, library: Path, symbolizer: Sequence[str], limit: float) -> str:
    """A line for each instruction that has a note, in the code object of this decoded folder."""
    # The line table names files from the build's folder. A trial library lies one further down.
    folders = library.resolve().parents[:2]

    def compute() -> dict[str, str | list[str]]:
        image = (decoded / "code.elf").read_bytes()
        if _is_from_python(image):
            return {"text": "", "files": []}
        notes = _Notes(folders, _variables(image))
        found = instructions_in(decoded, symbolizer, limit, with_global=bool(notes.variables))
        text = "".join(notes.lines(found))
        return {"text": text, "files": [str(each.path) for each in notes.files.values()]}

    try:
        entry = cached(
            decoded.parent / "notes.json",
            (_FORMAT, [str(folder) for folder in folders]),
            compute,
            lambda known: [stamp(file) for file in known["files"]],
        )
    except NoPositions:
        # The code still runs, as it does when it has no line table.
        return ""
    return str(entry["text"])


def _is_from_python(image: bytes) -> bool:
    """All that a note can say is about C++, so Triton's kernels have none."""
    return b".py\0" in elf.section_bytes(elf.parse(image), ".debug_line")


def _variables(image: bytes) -> dict[str, tuple[int, int]]:
    """The address and size of each symbol that may be an array of the project."""
    return {
        symbol.name: (symbol["st_value"], symbol["st_size"])
        for table in elf.parse(image).iter_sections("SHT_SYMTAB")
        for symbol in table.iter_symbols()
        if symbol["st_info"]["type"] == "STT_OBJECT"
        and symbol["st_size"] > 1
        and not symbol.name.endswith(".kd")
    }


def _doubtful_stores(instructions: Sequence[Instruction]) -> set[int]:
    """The addresses of stores that follow each other with one position, which may be either's.

    clang gives no position to a store that it has moved out of nested loops.
    """
    stores = (each for each in instructions if each.action.endswith("store"))
    return {
        each.address
        for first, second in pairwise(stores)
        if first.positions == second.positions
        for each in (first, second)
    }


@dataclass(frozen=True)
class _SourceFile:
    path: Path

    @cached_property
    def code(self) -> bytes:
        try:
            return self.path.read_bytes()
        except OSError:
            return b""

    @cached_property
    def lines(self) -> list[bytes]:
        return self.code.split(b"\n")

    @cached_property
    def uses(self) -> dict[Use, Array]:
        return array_uses(self.code)


@dataclass(frozen=True)
class _Notes:
    folders: Sequence[Path]
    variables: dict[str, tuple[int, int]]
    files: dict[str, _SourceFile] = field(default_factory=dict)
    numbers: dict[object, int] = field(default_factory=dict)
    symbols: dict[str, tuple[int, int] | None] = field(default_factory=dict)

    def lines(self, instructions: Sequence[Instruction]) -> Iterator[str]:
        loads = Counter((i.function, i.positions) for i in instructions if i.action == "load")
        doubtful = _doubtful_stores(instructions)
        for each in instructions:
            if note := self._note(each):
                kind, array, size, name = note
                if each.address in doubtful and kind != _Kind.ASSEMBLY:
                    continue
                is_certain = each.action != "load" or loads[each.function, each.positions] == 1
                yield f"{each.address} {kind:d} {is_certain:d} {array} {size} {name}\n"

    def _note(self, instruction: Instruction) -> tuple[_Kind, int, int, str] | None:
        own = instruction.positions[0]
        if instruction.action == "check":
            return (_Kind.MASK_CHECK, 0, 0, "-") if self._reads(own, _MASK_CHECKS) else None
        if instruction.stores_to_shared and self._reads(own, _ASSEMBLY):
            return _Kind.ASSEMBLY, 0, 0, "-"
        # An atomic is inlined from HIP's header, so its array is named at one of the calls.
        for file, line, column in (
            instruction.positions if instruction.action == "atomic" else [own]
        ):
            if array := self._file(file).uses.get(Use(line, column, instruction.action)):
                return self._array_note(file, array)
        return None

    def _array_note(self, file: str, array: Array) -> tuple[_Kind, int, int, str] | None:
        if array.space == "global":
            place = self._symbol(array.name)
            return (_Kind.GLOBAL_ARRAY, *place, array.name) if place else None
        # All `extern __shared__` arrays are one.
        key = (self._file(file).path.resolve(), array) if array.space == "shared" else None
        return _Kind.SHARED_ARRAY, self.numbers.setdefault(key, len(self.numbers)), 0, array.name

    def _symbol(self, name: str) -> tuple[int, int] | None:
        """The place of the one symbol with this name, which is mangled if static or in a namespace."""
        if name not in self.symbols:
            word = re.escape(name)
            pattern = re.compile(rf"{word}|_Z\w+?{len(name)}{word}E?(\.static\.\w+)?")
            places = [place for each, place in self.variables.items() if pattern.fullmatch(each)]
            self.symbols[name] = places[0] if len(places) == 1 else None
        return self.symbols[name]

    def _reads(self, position: Position, starts: tuple[bytes, ...]) -> bool:
        file, line, column = position
        text = b"".join(self._file(file).lines[line - 1 : line])
        return column > 0 and text.startswith(starts, column - 1)

    def _file(self, name: str) -> _SourceFile:
        if name not in self.files:
            paths = [folder / name for folder in self.folders]
            self.files[name] = _SourceFile(next(filter(Path.is_file, paths), paths[0]))
        return self.files[name]
