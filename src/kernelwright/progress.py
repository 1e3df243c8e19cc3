"""Progress reports from work that takes a while."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Update:
    """`doing` replaces the status line. `line` is printed, and stays on the screen."""

    doing: str = ""
    line: str = ""
    done: int = 0
    total: int = 0


Progress = Callable[[Update], None]


def no_progress(update: Update) -> None:
    """Discard the update, for callers that show no progress."""
