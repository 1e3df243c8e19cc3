"""How a command ended."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from kernelwright.checks import Status


@dataclass(frozen=True)
class Activity:
    """What one process was doing when its command passed the time limit."""

    argv: list[str]
    state: str
    cpu_share: float
    memory: int
    page_ins: int
    waits_on: str
    cwd: str


@dataclass(frozen=True)
class Result:
    """A finished command. `output` holds its standard output and standard error."""

    argv: list[str]
    code: int
    output: str
    seconds: float
    limit: float
    timed_out: bool = False
    peak_memory: int = 0
    activity: tuple[Activity, ...] = ()
    log: Path | None = None

    @property
    def ok(self) -> bool:
        return self.code == 0 and not self.timed_out

    @property
    def status(self) -> Status:
        return "timeout" if self.timed_out else "pass" if self.ok else "fail"

    @property
    def last_line(self) -> str:
        return self.output.strip().rpartition("\n")[2].strip()[:400]

    @property
    def ending(self) -> str:
        """Why it did not succeed, in a few words."""
        if self.timed_out:
            return f"did not finish within {self.limit:g} s"
        if self.code < 0:
            return f"ended by signal {-self.code}"
        return self.last_line or f"exit status {self.code}"
