"""Replaces `@FILE` in flags by what the file holds, so that those flags are seen like any other."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from kernelwright.base.checks import Code, Finding
from kernelwright.base.errors import Failure
from kernelwright.base.text import file_name, read_text
from kernelwright.project.model import absolute

# In one list of flags. A file that names itself ends here too.
_MAX_FILES = 1000


@dataclass(frozen=True)
class ResponseFiles:
    root: Path
    # The words of each file that was read.
    read: dict[Path, list[str]] = field(default_factory=dict)

    def expand(self, flags: Iterable[str]) -> tuple[str, ...]:
        expanded, pending, count = [], list(flags)[::-1], 0
        while pending:
            flag = pending.pop()
            path = absolute(self.root, flag.partition("@")[2])
            if not (flag.startswith(("@", "-Wl,@")) and os.path.isfile(path)):  # noqa: PTH113
                expanded.append(flag)
                continue
            if (count := count + 1) > _MAX_FILES:
                raise self._failure(path, f"it names itself, or over {_MAX_FILES} response files")
            words = self._words(path)
            if flag[0] != "@":
                words = [part for word in words for part in ("-Xlinker", word)]
            pending += reversed(words)
        return tuple(expanded)

    def _words(self, path: Path) -> list[str]:
        if path not in self.read:
            try:
                self.read[path] = shlex.split(file_name(read_text(path)).replace("\0", " "))
            except ValueError as error:
                raise self._failure(path, str(error).lower()) from None
        return self.read[path]

    def _failure(self, path: Path, reason: str) -> Failure:
        name = os.path.relpath(path, self.root)
        cause = f"The response file {name} cannot be read: {reason}."
        return Failure(Finding(Code.BAD_SETTINGS, cause, "Correct it.", name))
