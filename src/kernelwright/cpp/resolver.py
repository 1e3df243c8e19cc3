"""Finds the files that an `#include` can mean, in the order in which a compiler tries them."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from kernelwright.base.graphs import reachable
from kernelwright.base.text import file_name


@dataclass
class FileTree:
    """Follows paths as the OS does. A folder is named by its real path, so a loop of links ends."""

    # The text of files that count as present whether or not they are on disk.
    generated: Mapping[str, str] = field(default_factory=dict)
    # If it is given, no files exist but these and those in these folders.
    listed: frozenset[str] | None = None
    # The links that were followed, each with the real path of its target.
    links: dict[str, str] = field(default_factory=dict)
    # For each folder and relative path that was looked up, the folder that this leads to.
    folders: dict[tuple[str, str], str | None] = field(default_factory=dict)
    # The files that were found, by their real paths.
    statuses: dict[str, os.stat_result] = field(default_factory=dict)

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
        """The file that `path` names. A link keeps its own place, where its includes start."""
        inner, slash, name = path.rpartition("/")
        folder = self.folder(start, inner + slash) if slash else start
        if folder is None:
            return None
        found = f"{folder}/{name}" if folder != "/" else f"/{name}"
        if found in self.statuses or found in self.generated:
            return found
        status = self._status(found) if self.is_listed(found) else None
        if status is None or not stat.S_ISREG(status.st_mode):
            return None
        self.statuses[self.links.get(found, found)] = status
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

    def _step(self, start: str, name: str) -> str | None:
        if name == "..":
            return os.path.dirname(start)
        path = os.path.join(start, name)
        if (status := self._status(path)) and stat.S_ISDIR(status.st_mode):
            return self.real(path)
        return path if path in self._generated_folders else None

    def _status(self, path: str) -> os.stat_result | None:
        """The status of what a path leads to. A link is recorded, even if it is broken."""
        try:
            status = os.lstat(path)
            if stat.S_ISLNK(status.st_mode):
                self.links[path] = os.path.realpath(path)
                return os.stat(path)
        except (OSError, ValueError):
            return None
        return status

    @cached_property
    def _generated_folders(self) -> set[str]:
        return with_parents(map(os.path.dirname, self.generated))


@dataclass(frozen=True)
class Resolver:
    files: FileTree
    # The real paths of the include folders, in the order in which they are searched.
    folders: Sequence[str]
    _found: dict[tuple[str, str | None], list[str]] = field(default_factory=dict)

    @classmethod
    def of(cls, files: FileTree, start: str, folders: Iterable[Path | str]) -> Resolver:
        """For include folders as flags name them, from the real folder `start`."""
        return cls(files, [real for each in folders if (real := files.folder(start, str(each)))])

    def find_all(self, name: str, beside: str | None = None) -> list[str]:
        """The first is the one that `#include` takes, and `#include_next` may take the others.

        `beside` is the including file's folder for `"name"`, and None for `<name>`.
        """
        if (found := self._found.get((name, beside))) is None:
            tops = [beside] if beside else ["/"] if name.startswith("/") else self.folders
            found = self._found[name, beside] = []
            for top in tops:
                if file := self.files.file(top, file_name(name)):
                    found.append(file)
            found += self.find_all(name) if beside else ()
        return found

    def find(self, name: str, beside: str | None = None) -> str | None:
        return next(iter(self.find_all(name, beside)), None)


def with_parents(folders: Iterable[str]) -> set[str]:
    return reachable(folders, lambda folder: [os.path.dirname(folder)])
