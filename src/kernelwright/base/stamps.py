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


def stamp(path: Path) -> str:
    """Changes whenever the file is replaced or written to; empty if it is absent."""
    try:
        status = path.stat()
    except OSError:
        return ""
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ino}"


def settled_stamp(status: os.stat_result) -> str:
    """A stamp that no change leaves as it was. Empty if only the file's content can tell."""
    # Some file systems count in seconds, so a second edit could get the time of the first.
    return full_stamp(status) if time.time() - status.st_ctime > 2 else ""


def full_stamp(status: os.stat_result) -> str:
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
