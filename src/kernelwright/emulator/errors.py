"""The failures that are the emulator's own, and not the project's."""

from __future__ import annotations

from kernelwright.base.checks import Code, Finding
from kernelwright.base.errors import Failure


class NotEmulated(Failure):
    """Something that the emulator lacks. Under `--emulate auto` it is a skip."""

    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(Finding(Code.NOT_EMULATED, cause, fix))


class EmulatorFailed(NotEmulated):
    """The emulator has what it takes, but did not work here. --strict does not accept that skip."""
