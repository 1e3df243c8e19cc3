"""How CMake is called for a project, and what it then knows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernelwright.project.model import Supplied


@dataclass(frozen=True)
class CMakeCall:
    """How the project's own build configures CMake."""

    # The folder with the top CMakeLists.txt.
    source: Path
    # Only those that set variables.
    arguments: tuple[str, ...] = ()
    # The environment variables that its caller sets, such as CXX.
    env: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class Configured:
    """A folder in which CMake has configured a project."""

    folder: Path
    # The folder with the top CMakeLists.txt.
    source: Path
    # The targets, as CMake's file API describes them.
    targets: tuple[Mapping[str, Any], ...]
    # The folders of torch, Python and the toolkits, which the builder adds itself.
    installations: tuple[Path, ...]
    # Their include folders, by real path.
    header_folders: Mapping[Path, Supplied]
    # The names of the targets that have a separate device link.
    device_linked: frozenset[str]
    # The command that compiles each source. The file API lacks its compiler, and CMake's own `-x`.
    commands: Mapping[Path, str]
    # For each language, the standard of its compiler where no flag names one, such as "17".
    default_standards: Mapping[str, str]
    # The sources and headers that were written in the folder.
    generated: Mapping[Path, str]
    # Those given with -D that no CMake code has read.
    unused_variables: tuple[str, ...]
    # The files that it included or configured, by real path, but for CMake's own.
    inputs: frozenset[str]
