"""The libraries that a run of tests is about: those built before it, and those that it loads."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from kernelwright.base.checks import Artifact, Check
from kernelwright.base.text import read_text
from kernelwright.building.compile import Job, build_library
from kernelwright.building.probes import KERNELS
from kernelwright.devices.verify import static_checks
from kernelwright.project.model import Extension, PythonOnly, Source

LAUNCHED_VARIABLE = "_KERNELWRIGHT_LAUNCHED"
_WATCHER = KERNELS / "watch_launches.cpp"


@dataclass(frozen=True)
class Libraries:
    # Whether each gets the object that notes a launch on a real GPU. The emulator sees that itself.
    is_watched: bool
    # Whether the project has GPU code, though only the tests can have it built.
    expects_kernels: bool = False
    # Whether its Python compiles kernels too, and the project if those are all that it has.
    has_python_kernels: bool = False
    python_only: PythonOnly | None = None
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
        extension = _with_watcher(job.extension) if self.is_watched and is_own else job.extension
        with replace(job, extension=extension).planned() as plan:
            if artifact := (yield from build_library(job, plan)):
                if is_own:
                    self.add(job.extension, artifact)
                yield from (check for check in static_checks(job, artifact) if check.failed)


def _with_watcher(extension: Extension) -> Extension:
    """The extension with one more small object. Its own objects stay as they are."""
    if not any(source.on_device for source in extension.sources):
        return extension
    path, text = extension.root / f"kernelwright_{_WATCHER.name}", read_text(_WATCHER)
    watched = re.findall(r"^WATCH\w*\((\w+)\)", text, re.MULTILINE)
    return replace(
        extension,
        sources=(*extension.sources, Source(path)),
        generated={**extension.generated, path: text},
        link_flags=(*extension.link_flags, *(f"-Wl,--wrap={name}" for name in watched)),
    )
