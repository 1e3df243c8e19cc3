"""The libraries that a run of tests is about: those built before it, and those that it loads."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from kernelwright.builder.plan import prepare_build
from kernelwright.checks import Artifact, Check
from kernelwright.project.model import Extension
from kernelwright.workflow.compile import Job, build_library
from kernelwright.workflow.run import Run
from kernelwright.workflow.testing.launches import with_watcher
from kernelwright.workflow.verify import static_checks


@dataclass(frozen=True)
class Libraries:
    run: Run
    # Whether each gets the object that notes a launch on a real GPU.
    is_watched: bool
    # Whether the project has GPU code, though only the tests can have it built.
    expects_kernels: bool = False
    built: list[tuple[Extension, Artifact]] = field(default_factory=list)
    # The emulator holds this list, and reads it when the tests have ended.
    paths: list[Path] = field(default_factory=list)

    @property
    def archs(self) -> list[str]:
        return list(dict.fromkeys(arch for _, each in self.built for arch in each.archs))

    def add(self, extension: Extension, artifact: Artifact) -> None:
        if artifact.path not in self.paths:
            self.built.append((extension, artifact))
            self.paths.append(artifact.path)

    def build(self, job: Job, *, is_own: bool = True) -> Iterator[Check]:
        """Another package's library, which is not `is_own`, proves nothing about the project."""
        run = self.run
        extension = with_watcher(job.extension) if self.is_watched and is_own else job.extension
        with prepare_build(extension, job.target, run.build_options) as plan:
            if artifact := (yield from build_library(job, plan)):
                if is_own:
                    self.add(job.extension, artifact)
                yield from (c for c in static_checks(job, artifact, run.limits.probe) if c.failed)
