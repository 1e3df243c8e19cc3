"""Finds the project's headers, and makes the edits that give one its parts as they now are."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path

from kernelwright.port.code.program import Program
from kernelwright.port.compat import contents
from kernelwright.port.compat.naming import OwnNames, free_name, names_for, rendered
from kernelwright.port.compat_format.markers import (
    Marked,
    blank,
    digest_of,
    marked_parts,
    tokens_of,
    with_markers,
)
from kernelwright.port.compat_format.unmarked import ALL_LANES, FIRST_LINE, Unmarked, unmarked_parts
from kernelwright.port.model import Edit
from kernelwright.port.tree import Tree
from kernelwright.project.sources import is_hipify_output, own_files

_OPENING = f"""{FIRST_LINE}
// port.fix rewrites what lies between its BEGIN and END lines. Put your own code below them.
#ifndef {{guard}}
#define {{guard}}

"""
_AFTER_GUARD = re.compile(rb"^[ \t]*#[ \t]*(?:define[ \t]+ROCM_COMPAT|pragma[ \t]+once).*\n+", re.M)
_CPP_FILE = re.compile(r"\.(c|cc|cpp|cxx|cu|cuh|h|hh|hpp|hxx|hip|inc|inl)", re.I)


@dataclass(frozen=True)
class Header:
    path: Path
    # Empty for one that is yet to be written.
    data: bytes = b""
    marked: tuple[Marked, ...] = ()
    unmarked: tuple[Unmarked, ...] = ()

    @property
    def parts(self) -> set[str]:
        return {*(p.name for p in self.marked), *(p.name for p in self.unmarked)} - {ALL_LANES}

    @property
    def end_of_parts(self) -> int:
        """Where a new part goes: above the user's own code, which may use it."""
        if self.marked:
            return self.marked[-1].end
        guard = _AFTER_GUARD.search(self.data)
        return guard.end() if guard else 0


def read_header(tree: Tree, path: Path) -> Header | None:
    """None for a file that port.fix did not write."""
    data = tree.text(path).encode(errors="surrogateescape") if tree.has(path) else b""
    marked = tuple(marked_parts(data))
    unmarked = tuple(unmarked_parts(blank(data, ((p.start, p.end) for p in marked))))
    is_ours = marked or unmarked or FIRST_LINE.encode() in data
    return Header(path, data, marked, unmarked) if is_ours else None


def header_for(tree: Tree, included: Iterable[Header], users: Sequence[Path]) -> Header:
    """The header that an earlier run added, or else a free name in the users' common folder."""
    if header := next((each for each in included if not tree.why_not_editable(each.path)), None):
        return header
    folder = Path(os.path.commonpath([user.parent for user in users]))
    paths = (folder / f"rocm_compat{number if number > 1 else ''}.h" for number in count(1))
    found = (read_header(tree, path) if os.path.lexists(path) else Header(path) for path in paths)
    return next(each for each in found if each and not tree.why_not_editable(each.path))


def own_names_in(header: Header, program: Program) -> OwnNames:
    spans = (span for part in header.unmarked for span in part.spans)
    unmarked = (header.data[start:end].decode(errors="replace") for start, end in spans)
    return names_for(program, "\n".join([*(part.body for part in header.marked), *unmarked]))


def updates(tree: Tree, header: Header, program: Program, needs: Iterable[str] = ()) -> list[Edit]:
    """The edits that bring the header's parts up to date, and add those that it lacks."""
    names = own_names_in(header, program)
    edits = [edit for part in header.marked for edit in _rewritten(part, program, names)]
    for old in header.unmarked:
        if old.name != ALL_LANES or not _is_used(tree, header, program, "ALL_LANES_MASK"):
            edits += (Edit(start, end, "") for start, end in old.spans)
    present = {part.name for part in header.marked}
    new = [
        with_markers(name, rendered(text, program, names))
        for name in contents.in_order({*needs, *header.parts})
        if name not in present and (text := contents.text_of(name))
    ]
    if not header.data:
        guard = free_name(program, f"{header.path.stem.upper()}_H_")
        return [Edit(0, 0, "\n".join([_OPENING.format(guard=guard) + "\n".join(new), "#endif\n"]))]
    if new:
        added = "".join(f"\n{each}" if header.marked else f"{each}\n" for each in new)
        edits.append(Edit(header.end_of_parts, header.end_of_parts, added))
    return edits


def _foreign_lines(part: Marked, current: str) -> list[str]:
    """The lines that someone wrote between the markers."""
    ours = f" {' '.join(tokens_of(current))} "
    lines = part.body.split("\n") if part.is_edited else []
    return [
        line for line in lines if (each := tokens_of(line)) and f" {' '.join(each)} " not in ours
    ]


def _rewritten(part: Marked, program: Program, names: OwnNames) -> Iterator[Edit]:
    # A later kernelwright may have written a part that this one does not know.
    if (text := contents.text_of(part.name)) is None:
        return
    current = rendered(text, program, names, part.body)
    if digest_of(part.body) != digest_of(current):
        kept = [f"// {line.rstrip(chr(92) + ' ')}\n" for line in _foreign_lines(part, current)]
        title = ["// These lines stood in the part above:\n"] if kept else []
        yield Edit(part.start, part.end, "".join([with_markers(part.name, current), *title, *kept]))


def _is_used(tree: Tree, header: Header, program: Program, word: str) -> bool:
    """Whether any file of the project has the word, though no build for ROCm may read it."""
    listed = (p for p in own_files(tree.root) if _CPP_FILE.fullmatch(p.suffix) and tree.has(p))
    unread = {tree.real(path) for path in listed if not is_hipify_output(path)}
    unread -= {header.path, *(file.path for file in program.files)}
    codes = (file.outline.code.decode(errors="replace") for file in program.files)
    return any(re.search(rf"\b{word}\b", code) for code in chain(codes, map(tree.text, unread)))
