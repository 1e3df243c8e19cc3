"""Reads version strings such as `2.10.0a0+git1a2b`, `7.2.53211-9999`, `v6.4`."""

from __future__ import annotations

import re
from collections.abc import Iterable

Release = tuple[int, int]
# The minor of a version that was given as a major alone. The newest is the nearest to it.
ANY_MINOR = 10**6


def release(text: str | None) -> Release | None:
    """Major and minor, which is all that decides compatibility; None if there are none."""
    match = re.match(r"[\s\ufeff]*[vV]?([0-9]{1,6})\.([0-9]{1,6})", text or "")
    return (int(match[1]), int(match[2])) if match else None


def dotted(version: Release | None) -> str:
    return f"{version[0]}.{version[1]}".removesuffix(f".{ANY_MINOR}") if version else "unknown"


def fits(version: Release, wanted: Release) -> bool:
    return wanted in (version, (version[0], ANY_MINOR))


def nearest(wanted: Release, offered: Iterable[Release]) -> Release | None:
    """The closest minor of the same major; the newer one of two that are equally close."""
    same_major = [version for version in offered if version[0] == wanted[0]]
    return min(same_major, key=lambda v: (abs(v[1] - wanted[1]), -v[1]), default=None)
