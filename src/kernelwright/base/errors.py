"""The exceptions that end a stage for a known cause."""

from __future__ import annotations

from pathlib import Path

from kernelwright.base.checks import Check, Code, Finding, Status
from kernelwright.base.results import Result
from kernelwright.base.text import without_credentials


class UsageError(Exception):
    """A bad option or setting. `code` is that of its finding, for a caller in Python."""

    def __init__(self, message: str, *, code: str = Code.BAD_SETTINGS) -> None:
        super().__init__(message)
        self.code = code


class NoProject(UsageError):
    """The folder describes no extension."""


class StageEnded(Exception):
    """A step that a stage asked for failed or was skipped, and these checks say why."""

    def __init__(self, *checks: Check) -> None:
        super().__init__(checks[0].summary)
        self.checks = checks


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
    def of(cls, result: Result, code: Code, what: str, fix: str) -> Failure:
        """The failure of a command that the stage depends on."""
        cause = without_credentials(f"{what}: {result.ending}")
        finding = Finding(Code.TIMEOUT if result.timed_out else code, cause, fix)
        return cls(finding, status="timeout" if result.timed_out else "fail", log=result.log)

    def check(self, check_id: str) -> Check:
        summary = self.finding.cause.partition("\n")[0]
        return Check(check_id, self.status, summary, (self.finding,), log=self.log)


def require_ok(result: Result, code: Code, what: str, fix: str) -> None:
    if not result.ok:
        raise Failure.of(result, code, what, fix)
