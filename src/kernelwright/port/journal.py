"""The record of an `--apply` in progress, from which the next run completes one that was killed.

It lies in the project, so that it is found by any user, and from any container.
"""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from kernelwright.base.checks import Code, Finding
from kernelwright.base.errors import Failure
from kernelwright.base.stamps import digest

NAME = ".port-fix-journal"


@dataclass(frozen=True)
class Change:
    # A real path.
    path: Path
    # None for a new file.
    old: bytes | None
    new: bytes

    @property
    def draft(self) -> Path:
        """Where the content is written before it is renamed. A later run finds it by this name."""
        return self.path.with_name(f".{digest(self.path.name)}.draft")


def is_pending(root: Path) -> bool:
    return os.path.lexists(root / NAME)


def encoded(root: Path, changes: Sequence[Change]) -> bytes:
    # Latin-1 takes any bytes through JSON.
    entries = [
        {
            "file": str(each.path.relative_to(root)),
            "old": None if each.old is None else each.old.decode("latin-1"),
            "new": each.new.decode("latin-1"),
        }
        for each in changes
    ]
    return json.dumps(entries).encode()


def read(root: Path) -> list[Change]:
    """Empty if the run was killed while it wrote the journal, and so before it changed a file."""
    try:
        return [_change(root, **entry) for entry in json.loads((root / NAME).read_bytes())]
    except json.JSONDecodeError:
        return []
    except (ValueError, TypeError, AttributeError):
        cause = f"{NAME} is not a journal that port.fix wrote for this project."
        fix = "Delete it, and run port.fix again."
        raise Failure(Finding(Code.FILE_SYSTEM, cause, fix, NAME)) from None


def _change(root: Path, file: str, old: str | None, new: str) -> Change:
    path = Path(os.path.realpath(root / file))
    if root not in path.parents:
        raise ValueError(file)
    return Change(path, None if old is None else old.encode("latin-1"), new.encode("latin-1"))
