"""The names in the folders that a compiler searches.

A new header can change what an `#include` finds, though no file that was read has changed.
"""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from kernelwright.base.files import OUTPUT_MARK

HEADER_SUFFIXES = (
    *(".h", ".H", ".hh", ".hpp", ".hxx", ".h++", ".cuh"),
    *(".inl", ".inc", ".ipp", ".ixx", ".tcc", ".tpp", ".txx", ".def"),
)
# No header of torch, a toolkit or the system includes such a file.
NEVER_HEADERS = (
    *(".md", ".rst", ".py", ".pyi", ".pyc", ".ipynb", ".yml", ".yaml", ".toml", ".json", ".xml"),
    *(".png", ".jpg", ".jpeg", ".gif", ".svg", ".pdf", ".log", ".o", ".so", ".npy", ".pt", "~"),
)
# An include folder may be the whole project, data and all. The shallowest entries are listed.
_MAX_ENTRIES = 200_000
# A build folder, and a virtual environment.
_SKIPPED_FOLDER_MARKS = {OUTPUT_MARK, "pyvenv.cfg"}
# Separates a link's name from its target, and is in neither.
_LINK_SEPARATOR = "//"


@dataclass
class Listings:
    """Lists folders, reading each only once."""

    _entries: dict[str, list[os.DirEntry[str]]] = field(default_factory=dict)
    _walks: dict[tuple[str, bool], list[str]] = field(default_factory=dict)

    def under(self, top: str, *, deep: bool = True) -> list[str]:
        """The relative names of the files and links, in order. A link's ends with its target."""
        key = os.path.realpath(top), deep
        if key not in self._walks:
            self._walks[key] = self._walk(*key)
        return self._walks[key]

    def _walk(self, top: str, deep: bool) -> list[str]:
        found: list[str] = []
        pending, seen, count = deque([("", top)]), {top}, 0
        while pending and count < _MAX_ENTRIES:
            prefix, folder = pending.popleft()
            entries = self._read(folder)
            count += len(entries)
            if prefix and any(entry.name in _SKIPPED_FOLDER_MARKS for entry in entries):
                continue
            for entry in entries:
                if entry.name[0] == "." or entry.name.endswith(NEVER_HEADERS):
                    continue
                real, is_folder = entry.path, entry.is_dir(follow_symlinks=False)
                if entry.is_symlink():
                    real = os.path.realpath(real)
                    is_folder = os.path.isdir(real) and not top.startswith(f"{real.rstrip('/')}/")
                    found.append(link_entry(prefix + entry.name, os.path.relpath(real, folder)))
                elif not is_folder:
                    found.append(prefix + entry.name)
                if is_folder and deep and real not in seen:
                    seen.add(real)
                    pending.append((f"{prefix}{entry.name}/", real))
        return found

    def _read(self, folder: str) -> list[os.DirEntry[str]]:
        if folder not in self._entries:
            self._entries[folder] = []
            # The compiler, too, skips a folder that is missing.
            with suppress(OSError):
                self._entries[folder] = sorted(os.scandir(folder), key=lambda entry: entry.name)
        return self._entries[folder]


def link_entry(name: str, target: str) -> str:
    return f"{name}{_LINK_SEPARATOR}{target}"


def name_of(entry: str) -> str:
    """An entry's relative name, without a link's target."""
    return entry.partition(_LINK_SEPARATOR)[0]


def headers_among(entries: Iterable[str]) -> Iterator[str]:
    """The entries that a header of another project could include. C++'s own have no suffix."""
    for entry in entries:
        name = name_of(entry)
        if name.endswith(HEADER_SUFFIXES) or "." not in os.path.basename(name):
            yield entry
