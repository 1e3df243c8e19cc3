"""The text of a saved log: a file, a pipe or standard input, compressed or not."""

from __future__ import annotations

import os
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import webencodings

from kernelwright.base.errors import UsageError

# For what is piped or unpacked. A plain file may have any size.
MAX_BYTES = 1_000_000_000
_BLOCK = 1 << 16


@dataclass
class SavedLog:
    name: str
    file: IO[bytes]
    # What reading it has shown so far.
    is_empty: bool = True
    has_nul: bool = False

    def parts(self) -> Iterator[Iterator[str]]:
        """The text of each file that it holds. One that unpacks to too much is refused first."""
        size, on_disk = 0, self.file.seek(0, os.SEEK_END)
        for block in (block for part in self._unpacked() for block in part):
            if (size := size + len(block)) > max(MAX_BYTES, on_disk):
                raise _too_large(self.name)
        return (self._decoded(part) for part in self._unpacked())

    def _decoded(self, blocks: Iterable[bytes]) -> Iterator[str]:
        for text in webencodings.iter_decode(blocks, webencodings.UTF8)[0]:
            self.is_empty = self.is_empty and not text.strip()
            self.has_nul = self.has_nul or "\0" in text
            yield text

    def _unpacked(self) -> Iterator[Iterator[bytes]]:
        self.file.seek(0)
        is_zip = self.file.read(4) in (b"PK\x03\x04", b"PK\x05\x06")
        self.file.seek(0)
        if not is_zip:
            yield self._blocks(self.file)
            return
        with self._reporting_damage(), zipfile.ZipFile(self.file) as archive:
            for member in archive.infolist():
                with archive.open(member) as file:
                    yield self._blocks(file)

    def _blocks(self, file: IO[bytes]) -> Iterator[bytes]:
        # Imported here, since every task imports this module.
        from xopen import xopen

        with self._reporting_damage():
            unpacked = xopen(file, "rb", threads=0)
            while block := unpacked.read(_BLOCK):
                yield block

    @contextmanager
    def _reporting_damage(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Each format's library has exceptions of its own.
            raise UsageError(f"--log: {self.name} cannot be unpacked: {error}.") from None


@contextmanager
def open_log(path: Path) -> Iterator[SavedLog]:
    """`-` is standard input. Waiting for a pipe has no limit here, so the caller must set one."""
    is_input = path == Path("-")
    name = "standard input" if is_input else path.name
    try:
        file = os.fdopen(os.dup(0), "rb") if is_input else path.open("rb")
    except OSError as error:
        raise UsageError(f"--log: '{path}' cannot be read: {error.strerror}.") from None
    with file, tempfile.TemporaryFile() as copy:
        if file.isatty():
            raise UsageError(f"--log: {name} is a terminal. Pipe the log in, or name its file.")
        if not is_input and path.is_file():
            yield SavedLog(name, os.fdopen(file.fileno(), "rb", closefd=False))
            return
        # It is read twice, and a zip from its end.
        while block := file.read(_BLOCK):
            if copy.tell() + copy.write(block) > MAX_BYTES:
                raise _too_large(name)
        yield SavedLog(name, copy)


def _too_large(name: str) -> UsageError:
    limit = f"{MAX_BYTES / 1e9:g} GB, the limit for a log that is piped or compressed"
    return UsageError(f"--log: {name} holds more than {limit}. Save it as a plain file.")
