"""`Run`, the one argument of every stage."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar, cast

from kernelwright import process
from kernelwright.backends import BACKENDS, Backend
from kernelwright.builder import folders
from kernelwright.builder.options import BuildOptions, CacheOptions
from kernelwright.checks import Artifact, Check
from kernelwright.config import suggestion
from kernelwright.errors import Failure, StageEnded
from kernelwright.files import digest, read_text
from kernelwright.machine.remote import Remote, survey_there
from kernelwright.machine.survey import Survey, survey_here
from kernelwright.machine.system import default_jobs
from kernelwright.machine.torch import Torch, find_torch
from kernelwright.process import Environment, Limits
from kernelwright.progress import Progress, Update, no_progress
from kernelwright.project.evaluate import evaluate_script
from kernelwright.project.model import (
    CMakeCall,
    Configured,
    Extension,
    Project,
    Request,
    ScriptRun,
    Trial,
)
from kernelwright.project.origins import at_origins
from kernelwright.project.read import read_project
from kernelwright.results import Result
from kernelwright.settings import Settings
from kernelwright.toolchain.find import find_toolchain
from kernelwright.toolchain.model import Toolchain
from kernelwright.workflow import auto, cmake, copies, devices, jobs, own_time
from kernelwright.workflow.run_checks import run_check
from kernelwright.workflow.targets import posed_archs

T = TypeVar("T")
Command = Sequence[str | os.PathLike[str]]


@dataclass(frozen=True)
class Run:
    """One task's settings, and what it has found out so far.

    `root`, `python`, `backend`, `project`, `library`, `command` and `on_device` are public.
    The other members are for our own stages.
    """

    settings: Settings
    progress: Progress = no_progress
    # The name of the stage that is running.
    stage: str = ""
    # Replaces the project's usual build folder.
    output: Path | None = None
    # The copy of a pushed commit that holds the project. It is cleaned for each push.
    copy: Path | None = None
    # Whether a later stage of this run builds the project, as in `doctor`.
    will_build: bool = False
    # How build scripts are run while their edits are tried.
    trial: Trial | None = None
    # How this stage's calls of `on_device` ended.
    device_results: list[Result] = field(default_factory=list, repr=False)
    _results: dict[Hashable, Any] = field(default_factory=dict, repr=False)
    # The extensions so far that a `load` or `load_inline` describes, by name.
    _loaded: dict[str, Extension] = field(default_factory=dict, repr=False)

    @property
    def root(self) -> Path:
        """The project's folder."""
        return self.settings.root

    @property
    def python(self) -> Path:
        """The interpreter whose torch is used."""
        return self.settings.python

    @property
    def backend(self) -> str:
        """`rocm`, `cuda` or `cpu`: what --backend says, or what `auto` stands for here."""
        with own_time.paused():
            return auto.main_backend(self).name

    @property
    def project(self) -> Project:
        """The project's extensions and their sources, for `backend`."""
        with own_time.paused():
            return self.read_project(auto.main_backend(self))

    def library(self, name: str | None = None, *, backend: str | None = None) -> Artifact:
        """Bring an extension's library up to date, and return it. A failed build ends the stage.

        `name` chooses among several extensions. `backend` replaces the run's backend.
        """
        with own_time.paused():
            if backend is None:
                return jobs.built_library(self, auto.main_backend(self), name)
            if backend not in BACKENDS:
                raise ValueError(
                    f"There is no backend {backend!r}. {suggestion(backend, BACKENDS)}"
                )
            return jobs.built_library(self, BACKENDS[backend], name)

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
        if the emulator finds a fault or gives up, and its later checks are marked as emulated.
        """
        with own_time.paused():
            if library:
                device = devices.device_for_library(self, library)
                env = {devices.LIBRARY_VARIABLE: str(library.path), **(env or {})}
            else:
                device = devices.device_for_backend(self, auto.main_backend(self))
        if isinstance(device, devices.NoDevice):
            raise StageEnded(device.check(self.stage, "not run"))
        result = self._start(device.run, argv, timeout, cwd, env or {})
        if result.emulation and (result.emulation.faults or result.emulation.limits):
            raise StageEnded(run_check(self.stage, result, ""))
        # Without the output, which may have megabytes.
        self.device_results.append(replace(result, output=""))
        return result

    @property
    def limits(self) -> Limits:
        return self.settings.limits

    @property
    def jobs(self) -> int:
        return self.settings.jobs or default_jobs()

    @property
    def build_dir(self) -> Path:
        return self.output or folders.build_dir(self.root)

    @property
    def cache(self) -> CacheOptions:
        settings = self.settings
        size = int(settings.cache_gigabytes * 1e9)
        # pip and `python -m build` unpack a source distribution in a new folder each time.
        is_unpacked = (self.root / "PKG-INFO").is_file()
        return CacheOptions(
            settings.text("launcher"), settings.text("remote-cache"), size, is_unpacked
        )

    @property
    def build_options(self) -> BuildOptions:
        return BuildOptions(
            root=self.root,
            output=self.build_dir,
            jobs=self.jobs,
            limits=self.limits,
            cache=self.cache,
            pch=self.settings.pch,
            verbose=self.settings.verbose,
            progress=self.progress,
        )

    def log_file(self, name: str) -> Path:
        """Where to keep a log that belongs to no build."""
        return self._logs_folder() / f"{name}.log"

    @property
    def remote(self) -> Remote | None:
        """Where --run-with sends whatever needs a GPU."""
        prefix = self.settings.run_with
        return Remote(prefix, self._logs_folder(), self.progress) if prefix else None

    def survey(self) -> Survey:
        """The GPUs of this machine, or those that --run-with leads to."""

        def look() -> Survey:
            torch, limit, remote = self.torch_if_usable(), self.limits.probe, self.remote
            return survey_there(remote, torch, limit) if remote else survey_here(torch, limit)

        return self._once("survey", look)

    def torch(self, *, fresh: bool = False) -> Torch:
        """The torch of `python`. With `fresh`, import it even if its facts are cached."""
        if fresh and isinstance(self._results.get("torch"), Torch):
            del self._results["torch"]
        return self._once("torch", lambda: find_torch(self.python, self.limits.probe, fresh=fresh))

    def torch_if_usable(self) -> Torch | None:
        with suppress(Failure):
            return self.torch()
        return None

    def toolchain(self, backend: Backend) -> Toolchain:
        torch = self.torch_if_usable()
        return find_toolchain(backend, torch, self.settings.rocm, self.limits.probe)

    def read_project(self, backend: Backend) -> Project:
        project = read_project(self.request(backend))
        # CMake's run is a `script` too, but declares nothing.
        may_load = project.script and project.script.declared
        extensions = (
            self.loaded(each) if may_load and not each.placement else each
            for each in project.extensions
        )
        return replace(project, extensions=tuple(extensions))

    def request(self, backend: Backend) -> Request:
        config, script = self.settings.config, self.settings.script
        return Request(
            self.root, config, backend, self.run_script, self._configure, self._scikit_build, script
        )

    def loaded(self, extension: Extension) -> Extension:
        """The extension of a `load`, whose findings `at_origins` will move from now on."""
        self._loaded[extension.name] = copies.with_copies(extension)
        return self._loaded[extension.name]

    def at_origins(self, check: Check) -> Check:
        """The check, with findings in `load_inline`'s strings or a loader's copies at the user's lines."""
        return at_origins(check, self._loaded.values())

    def run_script(self, script: Path, backend: Backend, has_gpu: bool) -> ScriptRun:
        def evaluate() -> ScriptRun:
            python, toolkit = self.torch().python, None
            if backend.is_gpu:
                with suppress(Failure):
                    toolkit = self.toolchain(backend)
            archs, limit = posed_archs(self, backend), self.limits.probe
            return evaluate_script(
                script,
                backend,
                toolkit,
                archs,
                python,
                limit,
                has_gpu=has_gpu,
                root=self.root,
                trial=self.trial,
            )

        key = script, backend, has_gpu, read_text(script), self.trial and self.trial.key
        return self._once(key, evaluate)

    def _logs_folder(self) -> Path:
        return folders.claim(self.build_dir / f"logs-{digest(self.root)[:8]}", self.root)

    def _configure(self, call: CMakeCall, backend: Backend) -> Configured:
        return self._once((call, backend), lambda: cmake.configure_for(self, call, backend))

    def _scikit_build(self) -> Mapping[str, Any]:
        return self._once("scikit-build", lambda: cmake.scikit_build_settings(self))

    def _once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Compute something once per run. A failure is kept too, so a hang costs one time limit."""
        if key not in self._results:
            try:
                self._results[key] = compute()
            except Failure as failure:
                self._results[key] = failure
        if isinstance(self._results[key], Failure):
            raise self._results[key]
        return cast(T, self._results[key])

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
        log = self.log_file(f"{self.stage}-{digest(words, cwd, changes)[:8]}")
        with own_time.paused():
            self.progress(Update(doing=" ".join(words)))
            limit = timeout or self.limits.compile
            return start(words, limit=limit, cwd=self.root / cwd, env=changes, log=log)
