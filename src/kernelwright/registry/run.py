"""`Run`, the one argument of a user's stage."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kernelwright.base import own_time, process
from kernelwright.base.checks import Artifact
from kernelwright.base.choices import suggestion
from kernelwright.base.errors import StageEnded
from kernelwright.base.process import Environment
from kernelwright.base.progress import Update
from kernelwright.base.results import Result
from kernelwright.base.stamps import digest
from kernelwright.building import jobs
from kernelwright.context import auto
from kernelwright.context.model import Context
from kernelwright.context.projects import read_project
from kernelwright.devices.choose import (
    LIBRARY_VARIABLE,
    NoDevice,
    device_for_backend,
    device_for_library,
)
from kernelwright.devices.run_checks import run_check
from kernelwright.knowledge.backends import BACKENDS
from kernelwright.project.model import Project

Command = Sequence[str | os.PathLike[str]]


@dataclass(frozen=True)
class Run:
    """What a user's stage may ask of its task. Every member without an underscore is promised."""

    _context: Context
    # Gets the result of each call of `on_device`.
    _device_results: list[Result]

    @property
    def root(self) -> Path:
        """The project's folder."""
        return self._context.root

    @property
    def python(self) -> Path:
        """The interpreter whose torch is used."""
        return self._context.python

    @property
    def backend(self) -> str:
        """`rocm`, `cuda` or `cpu`: what --backend says, or what `auto` resolves to."""
        with own_time.paused():
            return auto.main_backend(self._context).name

    @property
    def project(self) -> Project:
        """The project's extensions and their sources, for `backend`."""
        with own_time.paused():
            return read_project(self._context, auto.main_backend(self._context))

    def library(self, name: str | None = None, *, backend: str | None = None) -> Artifact:
        """Bring an extension's library up to date, and return it. A failed build ends the stage.

        `name` chooses among several extensions. `backend` replaces the run's backend.
        """
        with own_time.paused():
            if backend is None:
                return jobs.built_library(self._context, auto.main_backend(self._context), name)
            if backend not in BACKENDS:
                raise ValueError(
                    f"There is no backend {backend!r}. {suggestion(backend, BACKENDS)}"
                )
            return jobs.built_library(self._context, BACKENDS[backend], name)

    def command(
        self,
        argv: Command,
        *,
        timeout: float | None = None,
        cwd: str | os.PathLike[str] = ".",
        env: Environment | None = None,
    ) -> Result:
        """Run a list of arguments under a time limit, in the project's folder, with no shell."""
        return self._start(process.run, argv, timeout, cwd, env or {})

    def on_device(
        self,
        argv: Command,
        library: Artifact | None = None,
        *,
        timeout: float | None = None,
        cwd: str | os.PathLike[str] = ".",
        env: Environment | None = None,
    ) -> Result:
        """Run a command on the device of `library`, or else of `backend`.

        The command gets KERNELWRIGHT_DEVICE, and KERNELWRIGHT_LIBRARY if a library is given.
        Without such a device the stage ends with a skip, which --require-gpu fails. It also ends
        if the emulator finds a fault or reaches a limit, and its later checks are marked as emulated.
        """
        with own_time.paused():
            if library:
                device = device_for_library(self._context, library)
                env = {LIBRARY_VARIABLE: str(library.path), **(env or {})}
            else:
                device = device_for_backend(self._context, auto.main_backend(self._context))
        if isinstance(device, NoDevice):
            raise StageEnded(device.check(self._context.stage, "not run"))
        result = self._start(device.run, argv, timeout, cwd, env or {})
        if result.emulation and result.emulation.was_stopped:
            raise StageEnded(run_check(self._context.stage, result, ""))
        # Without the output, which may have megabytes.
        self._device_results.append(replace(result, output=""))
        return result

    def _start(
        self,
        start: Callable[..., Result],
        argv: Command,
        timeout: float | None,
        cwd: str | os.PathLike[str],
        env: Environment,
    ) -> Result:
        if isinstance(argv, str | os.PathLike) or not argv:
            raise TypeError(
                f'A command is a list of arguments, such as ["ls", "-l"], not {argv!r}.'
            )
        if timeout is not None and not 0 < timeout < float("inf"):
            raise ValueError(f"timeout must be a number of seconds above 0, not {timeout!r}.")
        words = [str(word) for word in argv]
        changes = {name: None if value is None else str(value) for name, value in env.items()}
        log = self._context.log_file(f"{self._context.stage}-{digest(words, cwd, changes)[:8]}")
        with own_time.paused():
            self._context.progress(Update(doing=" ".join(words)))
            limit = timeout or self._context.limits.compile
            return start(words, limit=limit, cwd=self.root / cwd, env=changes, log=log)
