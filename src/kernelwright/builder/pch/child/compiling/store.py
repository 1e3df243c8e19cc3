"""The shared store of PCHs and of facts about preambles: locking and validating an entry."""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from .commands import run

_RECORD = "record.json"


class StoreEntry(NamedTuple):
    folder: Path
    # New each time that the entry is made, so that what is built on it is made again too.
    id: str
    # The files that it was made from, relative to its folder, and its own files.
    inputs: list[str]
    own: list[str]
    facts: dict[str, Any]

    def forget(self) -> None:
        (self.folder / _RECORD).unlink(missing_ok=True)


# A maker fills an entry's folder, and returns its inputs, its own files and its facts.
Made = tuple[list[str], list[str], dict[str, Any]]
Maker = Callable[[Path], Made]


def folder_for(store: Path, *key: object) -> Path:
    links = {link.name: str(link.resolve()) for link in Path("sys").iterdir()}
    return store / _digest([json.dumps([links, key], sort_keys=True).encode()])[:20]


def find(folder: Path) -> StoreEntry | None:
    """Read an entry. None if it is missing or damaged, or any input has changed."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        record = json.loads((folder / _RECORD).read_bytes())
        entry = StoreEntry(folder, *record["entry"])
        stamps, ctimes = _checksums(entry)
        # A new ctime alone may be only a new hard link, as installers make.
        if record["seal"] == stamps and (
            record["touched"] == ctimes or record["text"] == _digest(texts(folder, entry.inputs))
        ):
            # Record the time of use: the cache drops the least recently used entries first.
            os.utime(folder)
            return entry
    return None


def obtain(folder: Path, make: Maker, *, wait: bool) -> StoreEntry:
    """Make the entry unless another compile does. Without `wait`, that is a BlockingIOError."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        return find(folder) or _make(folder, make)


def run_compiler(command: list[str], folder: Path) -> tuple[bool, bytes]:
    """Whether the compiler passed, and its output. Raises if a failure says nothing of the header."""
    code, output = run(command, {"TMPDIR": str(folder)}, folder)
    if code > 128 or b"No space left" in output or b"Killed" in output:
        raise OSError("the compiler was killed, or the disk is full")
    return code == 0, output


def texts(folder: Path, names: Sequence[str]) -> Iterable[bytes]:
    return ((folder / name).read_bytes() for name in names)


def _make(folder: Path, make: Maker) -> StoreEntry:
    (folder / _RECORD).unlink(missing_ok=True)
    # The same links as in a build folder, so that __FILE__ is the same as in a plain compile.
    (folder / "sys").mkdir(exist_ok=True)
    for link in Path("sys").iterdir():
        (folder / link).unlink(missing_ok=True)
        (folder / link).symlink_to(link.resolve())
    entry = StoreEntry(folder, os.urandom(8).hex(), *make(folder))
    stamps, ctimes = _checksums(entry)
    text = _digest(texts(folder, entry.inputs))
    draft = folder / "record.draft"
    record = {"entry": entry[1:], "seal": stamps, "touched": ctimes, "text": text}
    draft.write_text(json.dumps(record))
    draft.replace(folder / _RECORD)
    return entry


def _checksums(entry: StoreEntry) -> tuple[str, str]:
    """One checksum of the record and of its files' sizes, mtimes and inodes, and one of their ctimes."""
    stamps, ctimes = [], []
    for name in (*entry.own, *entry.inputs):
        with suppress(OSError):
            status = os.stat(os.path.join(entry.folder, name))  # noqa: PTH116, PTH118 (thousands)
            stamps.append([status.st_size, status.st_mtime_ns, status.st_ino])
            ctimes.append(status.st_ctime_ns)
    return _digest([json.dumps([entry[1:], stamps]).encode()]), _digest([str(ctimes).encode()])


def _digest(contents: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(text).digest() for text in contents)).hexdigest()
