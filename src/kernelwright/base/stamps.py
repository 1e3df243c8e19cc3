"""Digests of values, and stamps that tell whether a file has changed."""

from __future__ import annotations

import hashlib
import json
import os
import time
from pathlib import Path


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=str, sort_keys=True).encode()).hexdigest()[:16]


def text_digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:16]


def checksum(path: str | Path) -> str:
    """A file's SHA-256. It is read in blocks, since a package may have gigabytes."""
    summed = hashlib.sha256()
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (a build hashes thousands of files)
        while block := file.read(1 << 18):
            summed.update(block)
    return summed.hexdigest()


def stamp(file: Path | str | os.stat_result, *, installed: bool = False) -> str:
    """Changes whenever the file is replaced or written to. Empty if it is absent.

    An `installed` file's ctime is left out: it changes with each hard link that an installer makes.
    """
    try:
        status = file if isinstance(file, os.stat_result) else os.stat(file)  # noqa: PTH116
    except (OSError, ValueError):
        return ""
    ctime = "" if installed else status.st_ctime_ns
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{ctime}"


def is_recent(status: os.stat_result) -> bool:
    """Whether a second edit could still get the same stamp: some file systems count in seconds."""
    return time.time() - status.st_ctime <= 2
