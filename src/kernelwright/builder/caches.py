"""The caches that projects share: measuring, trimming and emptying them."""

from __future__ import annotations

import time
from contextlib import suppress

from kernelwright.base.cache import cache_of
from kernelwright.base.files import remove, size_of

# Toolchains are not listed: the user fetched them on purpose, and they are slow to download.
CACHES = {
    "headers": "precompiled headers",
    "ccache": "objects, kept by ccache",
    "overlays": "torch's headers, translated for ROCm",
    "builds": "output of `load`, and of read-only projects",
    "emulator": "the emulator, compiled for this machine",
    "decoded": "GPU code, disassembled for the emulator",
    "facts": "facts about torch and the compilers",
}
# Entries used within this many seconds are kept, since a build may still be using them.
_IN_USE = {
    **dict.fromkeys(("overlays", "builds", "emulator", "decoded", "facts"), 3600.0),
    "headers": 0.0,
}


def sizes() -> dict[str, int]:
    return {name: size_of(cache_of(name)) for name in CACHES}


def trim(size_limit: int) -> None:
    """Drop the entries that were used longest ago, until the rest fit."""
    with suppress(OSError):
        entries = [
            (
                entry.stat().st_mtime,
                size_of(entry) if entry.is_dir() else entry.stat().st_size,
                entry,
            )
            for name in _IN_USE
            # A link may lead to a folder that holds the user's files too.
            if not cache_of(name).is_symlink()
            for entry in (cache_of(name)).glob("*")
        ]
        excess = sum(size for _, size, _ in entries) - size_limit
        for used, size, entry in sorted(entries):
            if excess > 0 and time.time() - used >= _IN_USE[entry.parent.name]:
                remove(entry)
                excess -= size


def empty() -> int:
    """Empty the caches, and return the bytes freed. Other files in the cache folder stay."""
    freed = sum(sizes().values())
    for name in CACHES:
        remove(cache_of(name))
    return freed
