"""The interface of a reader: one for each kind of file that can describe a project."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernelwright.base.checks import Finding
from kernelwright.base.text import file_name
from kernelwright.knowledge.backends import Backend
from kernelwright.project.cmake_run import CMakeCall, Configured
from kernelwright.project.config import Config
from kernelwright.project.model import Project
from kernelwright.project.python_kernels import PythonKernels
from kernelwright.project.script_run import ScriptRun


@dataclass(frozen=True)
class ReadRequest:
    """What a reader needs in order to read one project for one backend."""

    root: Path
    config: Config
    backend: Backend
    # Runs a setup.py or build.py as on a machine of a backend, with a GPU or without one.
    evaluate: Callable[[Path, Backend, bool], ScriptRun]
    # Configures with CMake as on a machine of a backend, or raises a Failure.
    configure: Callable[[CMakeCall, Backend], Configured]
    # The project's `[tool.scikit-build]` with its overrides applied, or raises a Failure.
    scikit_build_settings: Callable[[], Mapping[str, Any]]
    python_kernels: PythonKernels
    # The script that the user named, which then describes the project alone.
    script: Path | None = None

    def listed(self, key: str) -> tuple[str, ...]:
        """A list from the settings: the common items, then the backend's own."""
        tables = (self.config, getattr(self.config, self.backend.name))
        items = (item for table in tables for item in getattr(table, key.replace("-", "_")) or ())
        return tuple(map(file_name, items))


@dataclass(frozen=True)
class Reader:
    """One way to describe a project. `read` returns None if the project does not use it."""

    read: Callable[[ReadRequest], Project | None]
    # What it looks for in the project's folder.
    files: tuple[str, ...] = ()
    folders: tuple[str, ...] = ()
    # Why its files were not used, once `read` has returned None.
    why_ignored: Callable[[ReadRequest], Iterable[Finding]] = lambda _: ()
