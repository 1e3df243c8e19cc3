"""Which names ROCm's installed headers declare."""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path

from kernelwright.base.text import read_if_present

_LIBRARY = re.compile(r"hip(blaslt|blas|sparselt|sparse|solver|rand|fft|cub)|roctx")


def hip_declares(include: Path, name: str) -> bool | None:
    """Look in the headers of the library that the name starts with, or else in HIP's own.

    None if that library is not installed.
    """
    library = _LIBRARY.match(name.lower())
    start = library[0].replace("roctx", "roctracer") if library else ""
    folders = sorted(include.glob(f"{start}*" if start else "hip"))
    # Macros paste the `_t` to some names.
    spellings = (name, name.removesuffix("_t"))
    return any(not _names_in(f).isdisjoint(spellings) for f in folders) if folders else None


@cache
def _names_in(folder: Path) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", "\n".join(map(read_if_present, folder.rglob("*.h*")))))
