"""The choices that affect how a build runs."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from kernelwright.base.process import Limits
from kernelwright.base.progress import Progress


@dataclass(frozen=True)
class CacheOptions:
    # A compiler launcher's command, "none", or None for ccache where it is installed.
    launcher: str | None
    remote: str | None
    # Bytes for ccache, and as many again for the other caches together.
    size: int
    # Debug information names the build folder, so ccache keeps such objects apart by folder. That
    # is of no use where the sources are deleted after the build.
    is_folder_temporary: bool = False


@dataclass(frozen=True)
class BuildOptions:
    # The project's folder, and the folder that holds its build folders.
    root: Path
    output: Path
    jobs: int
    limits: Limits
    cache: CacheOptions
    pch: bool
    verbose: bool
    progress: Progress
    # Whether to precompile for later builds, even where this one gains nothing.
    force_pch: bool = False
