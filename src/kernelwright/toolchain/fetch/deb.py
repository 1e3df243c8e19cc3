"""What Debian's and AMD's repositories share: the index of packages, and the .deb format."""

from __future__ import annotations

import gzip
import lzma
import os
import re
import tarfile
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import zstandard

from kernelwright.base.checks import Code, Finding
from kernelwright.base.errors import Failure
from kernelwright.base.files import size_of
from kernelwright.base.progress import Progress, Update
from kernelwright.base.text import megabytes

_OPENERS: dict[bytes, Callable[..., Any]] = {
    b"data.tar": lambda file: file,
    b"data.tar.gz": gzip.open,
    b"data.tar.xz": lzma.open,
    b"data.tar.zst": zstandard.open,
}
_DAMAGE = (ValueError, EOFError, tarfile.TarError, lzma.LZMAError, zlib.error, zstandard.ZstdError)


@dataclass(frozen=True)
class SignedFile:
    """A file, as a signed index describes it."""

    name: str
    size: int
    checksum: str
    version: str = ""


# By the package's name.
Packages = Mapping[str, SignedFile]


def packages_in(index: str, folder: str = "") -> Packages:
    """`folder` is where the index's file names start."""
    stanzas = (
        dict(re.findall(r"^(\w+): +(.*)", each, re.MULTILINE)) for each in index.split("\n\n")
    )
    return {
        s["Package"]: SignedFile(folder + s["Filename"], int(s["Size"]), s["SHA256"], s["Version"])
        for s in stanzas
        if s.keys() >= {"Package", "Filename", "Size", "SHA256", "Version"}
    }


def show_download(packages: Packages, folder: Path, progress: Progress) -> Callable[[], None]:
    """Announce a download into `folder`. Return a function that shows how far it has come."""
    total = sum(package.size for package in packages.values())
    progress(Update(line=f"downloading {len(packages)} packages, {megabytes(total)}"))

    def show() -> None:
        done = min(size_of(folder), total)
        progress(Update(f"downloaded {megabytes(done)} of {megabytes(total)}", "", done, total))

    return show


def receipt_of(source: str, packages: Packages, loader: Sequence[str] = ()) -> dict[str, Any]:
    return {
        "source": source,
        "root": "rocm",
        "loader": loader,
        "packages": {n: {"version": p.version, "sha256": p.checksum} for n, p in packages.items()},
        "downloaded": sum(package.size for package in packages.values()),
    }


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
