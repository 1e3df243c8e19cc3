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


def count_files(progress: Progress, doing: str, count: int) -> None:
    """Report now and then how many files a long step has handled. A short one stays silent."""
    if count % 500 == 0:
        text = f"{doing}: {count:,} files"
        progress(Update(doing=text, line="" if count % 5000 else text))
