"""The project's own files, found as the kernel finds them, and each read at most once."""

from __future__ import annotations

import os
import stat
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from kernelwright.base.checks import Code, Finding
from kernelwright.base.errors import Failure
from kernelwright.base.stamps import is_recent, stamp, text_digest
from kernelwright.base.text import read_text
from kernelwright.builder.directives import includes_in


class Facts(NamedTuple):
    stamp: str
    digest: str
    # As in `Includes`.
    names: list[str]
    is_computed: bool
    macro_values: list[str]
    embeds: list[str]


@dataclass
class Originals:
    """Paths are strings. A folder is always named by its real path, so a loop of links ends."""

    # The text of files that exist only in the build's copy.
    generated: Mapping[str, str]
    # `facts` as an earlier run stored them. They hold for a file whose stamp is the same.
    earlier: Mapping[str, Any] = field(default_factory=dict)
    # If it is given, no files exist but these and those in these folders.
    listed: frozenset[str] | None = None
    facts: dict[str, Facts] = field(default_factory=dict)
    # The links that were followed, each with the real path of its target.
    links: dict[str, str] = field(default_factory=dict)
    # For each folder and relative path that was asked for, the folder that this leads to.
    folders: dict[tuple[str, str], str | None] = field(default_factory=dict)
    _stamps: dict[str, str] = field(default_factory=dict)
    _texts: dict[str, str] = field(default_factory=dict)

    def folder(self, start: str, path: str) -> str | None:
        """The real folder that `path` leads to from the real folder `start`, if it leads to one."""
        if (known := self.folders.get((start, path), "")) != "":
            return known
        parts = [part for part in path.split("/") if part not in ("", ".")]
        found: str | None = "/" if path[:1] == "/" else start
        if parts == [path]:
            found = self._step(start, path)
        else:
            for part in parts:
                found = found and self.folder(found, part)
        self.folders[start, path] = found
        return found

    def file(self, start: str, path: str) -> str | None:
        """The file that `path` names. A link keeps its own place, where its includes are sought."""
        inner, slash, name = path.rpartition("/")
        folder = self.folder(start, inner + slash) if slash else start
        if folder is None:
            return None
        found = f"{folder}/{name}" if folder != "/" else f"/{name}"
        # A file that was read has been looked at already.
        if found in self.facts or found in self.generated:
            return found
        status = self._status(found) if self.is_listed(found) else None
        if status is None or not stat.S_ISREG(status.st_mode):
            return None
        self._stamps[self.links.get(found, found)] = "" if is_recent(status) else stamp(status)
        return found

    def is_listed(self, path: str) -> bool:
        if self.listed is None:
            return True
        while path and path not in self.listed:
            path = path.rpartition("/")[0]
        return bool(path)

    def place(self, path: Path) -> str:
        """An absolute path as `file` would spell it, though the file need not exist."""
        parent, name = os.path.split(path)
        folder = self.folder("/", parent) or os.path.realpath(parent)
        return self.file(folder, name) or os.path.join(folder, name)

    def real(self, file: str) -> str:
        return self.links.get(file, file)

    @property
    def has_new_facts(self) -> bool:
        return bool(self._texts) or len(self.facts) != len(self.earlier)

    def facts_of(self, file: str) -> Facts:
        """Raises an OSError if the file cannot be read."""
        real = self.links.get(file, file)
        if real not in self.facts:
            now, before = self._stamps.get(real, ""), self.earlier.get(real)
            if now and before and before[0] == now:
                self.facts[real] = Facts._make(before)
            else:
                text = self._read(real)
                self.facts[real] = Facts(now, text_digest(text), *includes_in(text))
        return self.facts[real]

    def text(self, file: str) -> str:
        """The text that `facts_of` describes."""
        facts, real = self.facts_of(file), self.real(file)
        if real not in self._texts and text_digest(self._read(real)) != facts.digest:
            cause = f"{file} changed while the build was being planned."
            raise Failure(Finding(Code.BUILD_ERROR, cause, "Run the build again."))
        return self._texts[real]

    def _read(self, real: str) -> str:
        if real not in self._texts:
            is_generated = real in self.generated
            self._texts[real] = self.generated[real] if is_generated else read_text(real)
        return self._texts[real]

    def _step(self, start: str, name: str) -> str | None:
        if name == "..":
            return os.path.dirname(start)
        path = os.path.join(start, name)
        if (status := self._status(path)) and stat.S_ISDIR(status.st_mode):
            return self.real(path)
        return path if any(file.startswith(f"{path}/") for file in self.generated) else None

    def _status(self, path: str) -> os.stat_result | None:
        """That of the file that a path leads to. A link is noted, even if it is broken."""
        try:
            status = os.lstat(path)
            if stat.S_ISLNK(status.st_mode):
                self.links[path] = os.path.realpath(path)
                return os.stat(path)
        except OSError:
            return None
        return status
