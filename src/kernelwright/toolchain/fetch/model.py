"""What all the download sources of toolchains share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernelwright.base.process import Limits
from kernelwright.base.progress import Progress
from kernelwright.base.versions import RocmVersions


@dataclass(frozen=True)
class FetchContext:
    # For downloads. They are kept until a fetch succeeds, so that an interrupted one can resume.
    folder: Path
    limits: Limits
    progress: Progress


@dataclass(frozen=True)
class Candidate:
    """A toolchain that a source has for download."""

    versions: RocmVersions
    # Fills a folder with the toolchain, and returns what its receipt should record.
    install: Callable[[Path], dict[str, Any]]


# For each source's name, the function that reads its index.
Sources = dict[str, Callable[[], list[Candidate]]]
