"""How a command ended."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from kernelwright.base.checks import Code, Finding, Status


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
class Explanation:
    """What the emulator can tell of a test that failed with no fault."""

    # Sentences on what happened, and on what may be why. There may be no hints.
    account: str
    hints: str

    def added_to(self, finding: Finding) -> Finding:
        ending = finding.cause.removesuffix(":")
        cause = f"{ending}{'' if ending.endswith(('.', '!', '?')) else '.'} {self.account}"
        return replace(finding, cause=cause, fix=self.hints or finding.fix)


@dataclass(frozen=True)
class Emulation:
    """What the emulator saw while a command ran on it."""

    arch: str
    # What the project's kernels did wrong.
    faults: tuple[Finding, ...]
    # What they did that a sound program might do too.
    warnings: tuple[Finding, ...]
    # Why the emulator stopped: a missing feature, a time or memory limit, or its own failure.
    limits: tuple[Finding, ...]
    # Caveats for a check's summary, such as that a library was replaced by the emulator's own.
    notes: tuple[str, ...]
    # How many kernels ran from the project's libraries, and from modules, as Triton's do.
    kernels: int
    module_kernels: int
    # Whether `limits` fail a check. Otherwise they are a skip.
    is_required: bool
    # Whether all of `limits` are features that it lacks. --strict accepts only such a skip.
    only_lacks_features: bool
    # For failed tests by their names, in their order. A script's name is empty.
    explanations: Mapping[str, Explanation] = field(default_factory=dict, compare=False)

    @property
    def was_stopped(self) -> bool:
        """Whether a fault or a limit decides the outcome, whatever the command's own status."""
        return bool(self.faults or self.limits)


@dataclass(frozen=True)
class Result:
    """A finished command. `output` holds its standard output and standard error."""

    argv: list[str]
    code: int
    output: str
    seconds: float
    limit: float
    timed_out: bool = False
    activity: tuple[Activity, ...] = ()
    log: Path | None = None
    emulation: Emulation | None = None
    # The GPU targets that the code was built for, other than that of the device that it ran on.
    targets_not_run: tuple[str, ...] = ()

    @property
    def emulated(self) -> bool:
        return self.emulation is not None

    @property
    def ok(self) -> bool:
        was_stopped = self.emulation and self.emulation.was_stopped
        return self.code == 0 and not self.timed_out and not was_stopped

    @property
    def status(self) -> Status:
        found = (*self.emulation.faults, *self.emulation.limits) if self.emulation else ()
        if self.timed_out or any(finding.code == Code.TIMEOUT for finding in found):
            return "timeout"
        return "pass" if self.ok else "fail"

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
