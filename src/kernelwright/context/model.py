"""`Context`, the one argument of each of our stages."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, cast

from kernelwright.base.checks import Check
from kernelwright.base.errors import Failure
from kernelwright.base.process import Limits
from kernelwright.base.progress import Progress, no_progress
from kernelwright.base.stamps import digest
from kernelwright.builder import folders
from kernelwright.builder.options import BuildOptions, CacheOptions
from kernelwright.context import copies
from kernelwright.context.settings import Settings
from kernelwright.knowledge.backends import Backend
from kernelwright.machine.remote import Remote, survey_remote
from kernelwright.machine.survey import GpuSurvey, survey_local
from kernelwright.machine.system import default_jobs
from kernelwright.machine.torch import Torch, find_torch
from kernelwright.project.model import Extension
from kernelwright.project.python_kernels import PythonKernels
from kernelwright.project.script.origins import at_origins
from kernelwright.project.script_run import Trial
from kernelwright.toolchain.find import find_toolchain
from kernelwright.toolchain.model import Toolchain

T = TypeVar("T")


@dataclass(frozen=True)
class Context:
    """One task's settings, and what it has found out so far."""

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

    @property
    def python_kernels(self) -> PythonKernels:
        return self.once("python kernels", lambda: PythonKernels(self.root))

    def log_file(self, name: str) -> Path:
        """Where to keep a log that belongs to no build."""
        return self._logs_folder() / f"{name}.log"

    @property
    def remote(self) -> Remote | None:
        """Where --run-with sends whatever needs a GPU."""
        prefix = self.settings.run_with
        return Remote(prefix, self._logs_folder(), self.progress) if prefix else None

    def survey(self) -> GpuSurvey:
        """The GPUs of this machine, or those of a --run-with job."""

        def look() -> GpuSurvey:
            torch, limit, remote = self.torch_if_usable(), self.limits.probe, self.remote
            return survey_remote(remote, torch, limit) if remote else survey_local(torch, limit)

        return self.once("survey", look)

    def torch(self, *, fresh: bool = False) -> Torch:
        """The torch of `python`. With `fresh`, import it even if its facts are cached."""
        if fresh and isinstance(self._results.get("torch"), Torch):
            del self._results["torch"]
        return self.once("torch", lambda: find_torch(self.python, self.limits.probe, fresh=fresh))

    def torch_if_usable(self) -> Torch | None:
        with suppress(Failure):
            return self.torch()
        return None

    def toolchain(self, backend: Backend) -> Toolchain:
        torch = self.torch_if_usable()
        return find_toolchain(backend, torch, self.settings.rocm, self.limits.probe)

    def loaded(self, extension: Extension) -> Extension:
        """The extension of a `load`, whose findings `at_origins` will move from now on."""
        self._loaded[extension.name] = copies.with_copies(extension)
        return self._loaded[extension.name]

    def at_origins(self, check: Check) -> Check:
        """The check, with findings in `load_inline`'s strings or a loader's copies at the user's lines."""
        return at_origins(check, self._loaded.values())

    def _logs_folder(self) -> Path:
        return folders.claim(self.build_dir / f"logs-{digest(self.root)[:8]}", self.root)

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Compute something once per run. A failure is kept too, so a hang costs one time limit."""
        if key not in self._results:
            try:
                self._results[key] = compute()
            except Failure as failure:
                self._results[key] = failure
        if isinstance(self._results[key], Failure):
            raise self._results[key]
        return cast(T, self._results[key])
