"""Reads an apt repository without apt.

A pinned key signs the release file, which has the index's checksum, which has each package's.
"""

from __future__ import annotations

import base64
import gzip
import re
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from kernelwright.base import process
from kernelwright.base.checks import Code, Finding
from kernelwright.base.errors import Failure
from kernelwright.base.files import remove
from kernelwright.base.process import Limits
from kernelwright.base.stamps import checksum, text_digest
from kernelwright.base.text import decode, read_text, without_credentials
from kernelwright.toolchain.fetch.deb import Packages, SignedFile, packages_in

_DOWNLOAD = Path(__file__).with_name("child") / "download.py"
_INDEX = "main/binary-amd64/Packages.gz"
# A key or a release file has a few kilobytes.
_MAX_UNLISTED_SIZE = 1_000_000
# Socket timeouts in seconds: for the first files, and once the server has answered.
_FIRST_TIMEOUT, _TIMEOUT = 8, 60


@dataclass(frozen=True)
class AptRepository:
    address: str
    # Where its files are downloaded to.
    folder: Path
    limits: Limits
    fix: str

    def failure(self, cause: str) -> Failure:
        return Failure(Finding(Code.FETCH_FAILED, without_credentials(cause), self.fix))


def read_packages(repository: AptRepository, suite: str, key: str, fingerprint: str) -> Packages:
    """The packages by name. `suite` and `key` are the paths of the suite's folder and the key."""
    release = _signed_text(repository, f"{suite}/InRelease", key, fingerprint)
    line = re.search(rf"^ +([0-9a-f]{{64}}) +(\d+) +{re.escape(_INDEX)}$", release, re.MULTILINE)
    if line is None:
        raise repository.failure(f"{suite}/InRelease has no SHA-256 checksum of {_INDEX}.")
    index = download(repository, SignedFile(f"{suite}/{_INDEX}", int(line[2]), line[1]))
    # File names start at the folder that holds `dists`.
    return packages_in(decode(gzip.decompress(index.read_bytes())), suite.partition("dists/")[0])


def download(
    repository: AptRepository, listed: SignedFile, tick: Callable[[], None] = lambda: None
) -> Path:
    """The file, checked. One that an earlier try completed is kept."""
    path = repository.folder / text_digest(listed.checksum)
    if not (path.exists() and checksum(path) == listed.checksum):
        _get(repository, listed.name, path, listed.size, tick)
        if checksum(path) != listed.checksum:
            remove(path)
            raise repository.failure(f"{listed.name} does not have the checksum that was signed.")
    return path


def _signed_text(repository: AptRepository, name: str, key: str, fingerprint: str) -> str:
    """The signed part of this file, without any unsigned text around it."""
    if shutil.which("gpgv") is None:
        cause = "Checking its signature needs gpgv, which is not installed."
        raise Failure(Finding(Code.FETCH_FAILED, cause, "Install the gpgv or gnupg package."))
    folder = repository.folder
    keyring, signed, text = folder / "key.gpg", folder / "InRelease", folder / "Release"
    _get(repository, key, keyring, None)
    keyring.write_bytes(_without_armour(keyring.read_bytes()))
    _get(repository, name, signed, None)
    remove(text)
    options = ["--homedir", folder, "--keyring", keyring, "--status-fd", "1", "--output", text]
    result = process.run(
        ["gpgv", *options, signed], limit=repository.limits.probe, with_errors=False
    )
    # The last word is the fingerprint of the primary key, even if a subkey signed.
    signers = re.findall(r"^\[GNUPG:\] VALIDSIG .* (\w+)$", result.output, re.MULTILINE)
    if not (result.ok and fingerprint in signers):
        raise repository.failure(f"{name} is not signed by the key {fingerprint}.")
    return read_text(text)


def _without_armour(key: bytes) -> bytes:
    """gpgv reads only the binary form of a key."""
    lines = re.findall(rb"^[A-Za-z0-9+/]{2,}={0,2}(?=\r?$)", key, re.MULTILINE)
    is_armoured = b"-----BEGIN PGP" in key and all(len(line) % 4 == 0 for line in lines)
    return b"".join(map(base64.b64decode, lines)) if is_armoured else key


def _get(
    repository: AptRepository,
    name: str,
    path: Path,
    size: int | None,
    tick: Callable[[], None] = lambda: None,
) -> None:
    """`size` is None for the small files that come first, and show whether the server is there."""
    path.parent.mkdir(parents=True, exist_ok=True)
    request = {"name": name, "path": path, "largest": size, "timeout": _TIMEOUT}
    limit = repository.limits.download
    if size is None:
        request |= {"largest": _MAX_UNLISTED_SIZE, "timeout": _FIRST_TIMEOUT}
        limit = min(limit, 2 * _FIRST_TIMEOUT)
    command = process.child_command(sys.executable, _DOWNLOAD, request)
    env = {"_KERNELWRIGHT_REPOSITORY": repository.address}
    result = process.run(command, limit=limit, env=env, tick=tick)
    if not result.ok:
        address = without_credentials(repository.address)
        raise repository.failure(f"{name} could not be downloaded from {address}: {result.ending}.")
