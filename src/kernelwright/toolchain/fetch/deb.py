"""Reads a .deb and a list of packages, without dpkg."""

from __future__ import annotations

import gzip
import lzma
import os
import re
import tarfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import zstandard

from kernelwright.base.checks import Code, Finding
from kernelwright.base.errors import Failure

_OPENERS: dict[bytes, Callable[..., Any]] = {
    b"data.tar": lambda file: file,
    b"data.tar.gz": gzip.open,
    b"data.tar.xz": lzma.open,
    b"data.tar.zst": zstandard.open,
}
_DAMAGE = (ValueError, EOFError, tarfile.TarError, lzma.LZMAError, zlib.error, zstandard.ZstdError)


def package_records(text: str) -> Iterator[dict[str, str]]:
    """The fields of each package in an index. Of a long field, only its first line."""
    for stanza in text.split("\n\n"):
        yield dict(re.findall(r"^(\w+): +(.*)", stanza, re.MULTILINE))


@contextmanager
def open_files(package: Path, name: str) -> Iterator[tarfile.TarFile]:
    """The package's files, as an archive that is read once from start to end."""
    try:
        with package.open("rb") as file, tarfile.open(fileobj=_data(file), mode="r|") as archive:
            yield archive
    except _DAMAGE as error:
        cause = f"The package {name} cannot be unpacked: {error}."
        raise Failure(
            Finding(Code.FETCH_FAILED, cause, "Try another version with --rocm.")
        ) from None


def _data(file: IO[bytes]) -> Any:
    """A .deb is an `ar` archive: each member has 60 bytes of header, and is padded to an even size."""
    file.seek(len(b"!<arch>\n"))
    while header := file.read(60):
        if opener := _OPENERS.get(header[:16].rstrip(b" /")):
            return opener(file)
        size = abs(int(header[48:58]))
        file.seek(size + size % 2, os.SEEK_CUR)
    raise ValueError("it has no data.tar in a known compression")
