"""How a setup.py or build.py is run, and what the run shows."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kernelwright.base.stamps import digest
from kernelwright.base.text import decode, read_text

# With a column too, in bytes.
Place = tuple[Path, int, int]


@dataclass(frozen=True)
class ScriptRun:
    """What a setup.py or build.py did when it was run."""

    declared: tuple[Mapping[str, Any], ...] = ()
    errors: tuple[Mapping[str, Any], ...] = ()
    # The variables that the project's own code read, and the functions of `torch.cuda` that it called.
    variables: tuple[str, ...] = ()
    gpu_calls: tuple[str, ...] = ()
    # The files that it opened.
    opened: frozenset[str] = frozenset()
    # The script's lines that were running when it was cut short, outermost first.
    stopped: tuple[int, ...] = ()
    # The script, and its text.
    path: Path | None = None
    text: str = field(default="", repr=False)
    # In a trial, the project's statements and arms of conditional expressions that ran, in order.
    reached: tuple[Place, ...] = field(default=(), repr=False)

    @property
    def mentions_rocm(self) -> bool:
        return bool(re.search(r"version\.hip|ROCM|IS_HIP|HIP_HOME", self.text))


@dataclass(frozen=True)
class Trial:
    """A run of a script that notes what it reaches, and may try edits that are not written."""

    # What the script finds in these files, by real path.
    edited: Mapping[Path, bytes] = field(default_factory=dict)
    # For a module that is no build script: it runs as when it is imported, and only up to this line.
    last_line: int | None = None
    # Replaces the GPU's compute capability.
    capability: tuple[int, int] | None = None
    # Whether it is stopped before it writes to the project, downloads, or runs a program that may.
    is_confined: bool = False

    def text(self, script: Path) -> str:
        content = self.edited.get(script.resolve())
        return read_text(script) if content is None else decode(content)

    @property
    def key(self) -> str:
        return digest(
            sorted(self.edited.items()), self.last_line, self.capability, self.is_confined
        )
