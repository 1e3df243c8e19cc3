"""The project's files as they would be after the fixes so far. Nothing is written from here."""

from __future__ import annotations

import codecs
import os
import re
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kernelwright.base.checks import Code, Finding
from kernelwright.base.errors import Failure
from kernelwright.base.text import decode, megabytes, read_text
from kernelwright.builder.commands import search_path
from kernelwright.port.model import Edit

MAX_BYTES = 20_000_000
_BUNDLED = re.compile(r"(third|3rd)[_-]?party|extern(als?)?|vendor(ed)?|_?deps|cutlass", re.I)
_NEWLINE = re.compile(rb"\r\n|\r|\n")


@dataclass
class Tree:
    # A real path, as are the keys below.
    root: Path
    # The rules and finding codes that the project has turned off.
    ignored: frozenset[str] = frozenset()
    # The folders of torch and the toolchain.
    installations: Sequence[Path] = ()
    # Files that the project's own build system would write.
    generated: Mapping[Path, str] = field(default_factory=dict)
    # What each changed file held before, or None for a new one, and what it holds now.
    originals: dict[Path, bytes | None] = field(default_factory=dict)
    changed: dict[Path, bytes] = field(default_factory=dict)
    # The files that are compiled through a link in another folder, where their includes then start.
    linked: set[Path] = field(default_factory=set)
    _texts: dict[Path, str] = field(default_factory=dict)
    _is_installed: dict[Path, bool] = field(default_factory=dict)
    _is_bundled: dict[Path, bool] = field(default_factory=dict)

    def real(self, path: Path) -> Path:
        return Path(os.path.realpath(path))

    def follow(self, path: Path) -> Path:
        """The real path of a file that is compiled under this one."""
        real = self.real(path)
        if path.is_symlink() and real.parent != self.real(path.parent):
            self.linked.add(real)
        return real

    def has(self, path: Path) -> bool:
        if os.path.isfile(path):  # noqa: PTH113 (never raises)
            return True
        return bool(self.changed or self.generated) and (
            self.real(path) in self.changed or self.real(path) in self.generated
        )

    def label(self, path: Path) -> str:
        return os.path.relpath(path, self.root)

    def text(self, path: Path) -> str:
        if path in self.generated:
            return self.generated[path]
        if path not in self._texts:
            if path.stat().st_size > MAX_BYTES:
                cause = f"{self.label(path)} has more than {megabytes(MAX_BYTES)} to scan."
                fix = "Split it, or move it to a third_party folder if it is not yours."
                raise Failure(Finding(Code.UNSUPPORTED, cause, fix, self.label(path)))
            self._texts[path] = read_text(path)
        return self._texts[path]

    def is_installed(self, path: Path) -> bool:
        if path not in self._is_installed:
            self._is_installed[path] = search_path.is_installed(path, self.root, self.installations)
        return self._is_installed[path]

    def is_bundled(self, path: Path) -> bool:
        """Whether the file is in a submodule, or in a folder for other people's code."""
        folder = path.parent
        if folder not in self._is_bundled:
            inner = [f for f in (folder, *folder.parents) if not self.root.is_relative_to(f)]
            self._is_bundled[folder] = any(
                _BUNDLED.fullmatch(each.name) or os.path.lexists(each / ".git") for each in inner
            )
        return self._is_bundled[folder]

    def why_not_editable(self, path: Path) -> str:
        if path in self.generated:
            return "the build generates this file"
        if not path.is_relative_to(self.root):
            return "this file is outside the project"
        if self.is_bundled(path):
            return "this file is another project's"
        if self._bytes(path).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return "this file is UTF-16, which git takes for binary; save it as UTF-8"
        return ""

    def edit(self, path: Path, edits: Iterable[Edit]) -> None:
        """Make edits that do not overlap. All other bytes stay, line ends and a BOM too."""
        raw = self._bytes(path)
        plain = decode(raw).encode(errors="surrogateescape")
        ends = list(_NEWLINE.finditer(raw))
        raw_starts = [3 * raw.startswith(codecs.BOM_UTF8), *(end.end() for end in ends)]
        starts = [0, *(end.end() for end in _NEWLINE.finditer(plain))]

        def line_of(place: int) -> int:
            return bisect_right(starts, place) - 1

        def raw_place(place: int) -> int:
            return raw_starts[line_of(place)] + place - starts[line_of(place)]

        pieces, done = [], 0
        for edit in sorted(edits):
            newline = ends[min(line_of(edit.start), len(ends) - 1)][0] if ends else b"\n"
            new = edit.text.encode(errors="surrogateescape").replace(b"\n", newline)
            pieces += [raw[done : raw_place(edit.start)], new]
            done = raw_place(edit.end)
        self.originals.setdefault(path, raw if os.path.lexists(path) else None)
        self.changed[path] = b"".join([*pieces, raw[done:]])
        self._texts[path] = decode(self.changed[path])

    def _bytes(self, path: Path) -> bytes:
        if path in self.changed:
            return self.changed[path]
        return path.read_bytes() if os.path.lexists(path) else b""
