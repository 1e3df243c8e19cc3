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
    "triton": "what Triton has compiled on the emulator",
    "hiprtc": "sources that hipRTC has compiled on the emulator",
    "inductor": "what torch.compile has made on the emulator",
    "facts": "facts about torch and the compilers",
}
# An entry that was used within this many seconds is kept, since a build may still need it.
_IN_USE = 3600


def sizes() -> dict[str, int]:
    return {name: size_of(cache_of(name)) for name in CACHES}


def trim(size_limit: int) -> None:
    """Drop the entries that were used longest ago, until the rest fit."""
    with suppress(OSError):
        # ccache trims its own. A link may lead to a folder that holds the user's files too.
        tops = (cache_of(n) for n in CACHES if n != "ccache" and not cache_of(n).is_symlink())
        entries = [(e.stat().st_mtime, size_of(e), e) for top in tops for e in top.glob("*")]
        excess = sum(size for _, size, _ in entries) - size_limit
        for used, size, entry in sorted(entries):
            # A compile that loses its PCH goes on without it.
            if excess > 0 and (entry.parent.name == "headers" or time.time() - used >= _IN_USE):
                remove(entry)
                excess -= size


def empty() -> int:
    """Empty the caches, and return the bytes freed. Other files in the cache folder stay."""
    freed = sum(sizes().values())
    for name in CACHES:
        remove(cache_of(name))
    return freed
