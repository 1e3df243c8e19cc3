"""What a porting rule finds, and the edits that mend it."""

from __future__ import annotations

from dataclasses import dataclass

from kernelwright.checks import Finding


@dataclass(frozen=True, order=True)
class Edit:
    """Replaces the bytes from `start` up to `end`. An insertion has both the same.

    They count in the file's text as `files.decode` gives it, encoded as UTF-8.
    """

    start: int
    end: int
    text: str


@dataclass(frozen=True)
class Problem:
    finding: Finding
    # False for code that compiles, and then goes wrong or may.
    breaks_build: bool
    # All are made, or none. Problems may share an edit, which is then made once.
    edits: tuple[Edit, ...] = ()
    # The parts of the compatibility header that the file must then include.
    needs: tuple[str, ...] = ()

    @property
    def is_mechanical(self) -> bool:
        return bool(self.edits or self.needs)
