"""A project as the builder sees it, whichever file described it."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from kernelwright.model import Finding

DESCRIPTIONS = ("pyproject.toml", "build.toml", "setup.py", "build.py")
DEVICE_SUFFIXES = (".cu", ".hip")
SOURCE_SUFFIXES = (*DEVICE_SUFFIXES, ".cpp", ".cc", ".cxx", ".c")


@dataclass(frozen=True)
class Source:
    path: Path
    flags: tuple[str, ...] = ()

    @property
    def on_device(self) -> bool:
        return self.path.suffix in (*DEVICE_SUFFIXES, ".cuh")


@dataclass(frozen=True)
class Extension:
    name: str
    root: Path
    sources: tuple[Source, ...]
    includes: tuple[Path, ...] = ()
    link_flags: tuple[str, ...] = ()
    archs: tuple[str, ...] = ()
    verify: Path | None = None
    uses_torch: bool = True
    # Files that the project's own build system would write; they exist only in the staged copy.
    generated: Mapping[Path, str] = field(default_factory=dict)

    @property
    def has_device_code(self) -> bool:
        return any(source.on_device for source in self.sources)

    def label(self, path: Path) -> str:
        """A file's name as the user knows it: relative to the project."""
        return os.path.relpath(path, self.root)


@dataclass(frozen=True)
class Project:
    """What a project builds for one backend."""

    origin: str
    extensions: tuple[Extension, ...]
    # The backends that it says it supports; empty if it does not say.
    backends: tuple[str, ...] = ()
    warnings: tuple[Finding, ...] = ()

    @property
    def has_device_code(self) -> bool:
        return any(extension.has_device_code for extension in self.extensions)


def absolute(root: Path, name: str | Path) -> Path:
    """Without `..`, but with links kept, since an include is found beside the link."""
    return Path(os.path.normpath(root / name))


def identifier(text: str) -> str:
    name = re.sub(r"\W", "_", text, flags=re.ASCII)
    return name if name[:1].isalpha() or name[:1] == "_" else f"_{name}"
