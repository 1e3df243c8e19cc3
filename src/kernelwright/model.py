"""The data that moves between layers: checks, findings, evidence and errors."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

Status = Literal["pass", "warn", "skip", "fail", "timeout"]
BACKENDS = ("rocm", "cuda", "cpu")


@dataclass(frozen=True)
class Finding:
    code: str
    cause: str
    fix: str
    file: str | None = None
    line: int | None = None

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.file and self.line else self.file or ""


@dataclass(frozen=True)
class Artifact:
    path: Path
    backend: str
    archs: tuple[str, ...]
    cross: bool = False


@dataclass(frozen=True)
class Check:
    id: str
    status: Status
    summary: str
    findings: tuple[Finding, ...] = ()
    seconds: float = 0.0
    log: Path | None = None
    details: tuple[str, ...] = ()
    data: Mapping[str, Any] = field(default_factory=dict)
    artifacts: tuple[Artifact, ...] = ()
    # The one kind of skip that --strict accepts.
    lacks_hardware: bool = False

    @property
    def failed(self) -> bool:
        return self.status in ("fail", "timeout")


def worst_status(checks: Iterable[Check]) -> Status:
    """The verdict on a group. Skips decide it only when nothing else ran."""
    seen = {check.status for check in checks}
    ranking: tuple[Status, ...] = ("timeout", "fail", "warn", "pass")
    return next((status for status in ranking if status in seen), "skip")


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
    """How a command ended."""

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
            return f"no end within {self.limit:g} s"
        if self.code < 0:
            return f"ended by signal {-self.code}"
        return self.last_line or f"exit status {self.code}"


@dataclass(frozen=True)
class Update:
    """Progress: `doing` is the present state, `line` something worth keeping on the screen."""

    doing: str = ""
    line: str = ""
    done: int = 0
    total: int = 0


Progress = Callable[[Update], None]


def no_progress(update: Update) -> None:
    """For callers with nowhere to show it."""


class UsageError(Exception):
    """A bad option or setting."""


class Failure(Exception):
    """A stage cannot go on, for a known cause."""

    def __init__(
        self, finding: Finding, *, status: Status = "fail", log: Path | None = None
    ) -> None:
        super().__init__(f"{finding.cause}\n{finding.fix}")
        self.finding = finding
        self.status = status
        self.log = log

    @classmethod
    def of(cls, result: Result, code: str, what: str, fix: str) -> Failure:
        """The failure of a command that the stage depends on."""
        finding = Finding("timeout" if result.timed_out else code, f"{what}: {result.ending}", fix)
        return cls(finding, status="timeout" if result.timed_out else "fail", log=result.log)

    def check(self, check_id: str) -> Check:
        summary = self.finding.cause.partition("\n")[0]
        return Check(check_id, self.status, summary, (self.finding,), log=self.log)
