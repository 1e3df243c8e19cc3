"""The libraries that a run of tests is about: those built before it, and those that it loads."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from kernelwright.base.checks import Artifact, Check
from kernelwright.builder.plan import prepare_build
from kernelwright.building.compile import Job, build_library
from kernelwright.context.model import Context
from kernelwright.devices.verify import static_checks
from kernelwright.project.model import Extension
from kernelwright.stages.test.run.launches import with_watcher


@dataclass(frozen=True)
class Libraries:
    context: Context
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
        context = self.context
        extension = with_watcher(job.extension) if self.is_watched and is_own else job.extension
        with prepare_build(extension, job.target, context.build_options) as plan:
            if artifact := (yield from build_library(job, plan)):
                if is_own:
                    self.add(job.extension, artifact)
                yield from (
                    c for c in static_checks(job, artifact, context.limits.probe) if c.failed
                )
