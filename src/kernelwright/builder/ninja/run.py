"""Runs Ninja, following its progress."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Generator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from kernelwright.base import process
from kernelwright.base.checks import Code, Finding
from kernelwright.base.errors import Failure
from kernelwright.base.files import remove
from kernelwright.base.program import PROGRAM
from kernelwright.base.progress import Progress, Update
from kernelwright.base.results import Result
from kernelwright.base.text import GrowingFile
from kernelwright.builder.mirror.staging import UNKNOWN_INPUTS
from kernelwright.builder.ninja.launcher import Launcher
from kernelwright.builder.plan import Plan, Step
from kernelwright.toolchain.host import find_ninja

_NINJA_ERROR = re.compile(r"^ninja: (?:error|fatal): .*", re.MULTILINE)


@dataclass
class Follower:
    """Reads the events that the guards append while Ninja runs."""

    folder: Path
    steps: Mapping[str, Step]
    progress: Progress
    running: dict[str, str] = field(default_factory=dict)
    results: dict[str, Result] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._events = GrowingFile(self.folder / "events.jsonl")

    def read_events(self) -> list[str]:
        """Return the outputs of the steps that have ended since the last call."""
        known = len(self.results)
        for line in self._events.new_lines():
            # On a full disk, a guard may have written only part of its line.
            with suppress(ValueError, KeyError):
                self._take(line)
        return list(self.results)[known:]

    def was_stopped(self, output: str) -> bool:
        """Whether a signal ended the step. That is no verdict if it is Ninja that was stopped."""
        return self.results[output].code < 0 and not self.results[output].timed_out

    def _take(self, line: bytes) -> None:
        event = json.loads(line)
        step, line_to_print = self.steps[event["output"]], ""
        if "result" in event:
            result = process.finished(event["result"], self.folder / step.log)
            self.results[step.output] = result
            self.running.pop(step.output, None)
            line_to_print = (
                f"{step.label}: {'done' if result.ok else 'failed'} in {result.seconds:.1f} s"
            )
        else:
            self.running[step.output] = step.label
        doing = ", ".join(self.running.values())
        self.progress(Update(doing, line_to_print, len(self.results), len(self.steps)))


def clear_last_run(folder: Path) -> int:
    """Remove what the last run left. Return the time now, by the file system's own clock."""
    for stale in ("events.jsonl", "tmp", ".ninja_log"):
        remove(folder / stale)
    # A killed compiler leaves temporary files. In this folder, the next build removes them.
    (folder / "tmp").mkdir()
    return (folder / "tmp").stat().st_ctime_ns


def run_ninja(plan: Plan, launcher: Launcher, follower: Follower) -> Generator[None, None, None]:
    """Run the Ninja file, and raise a Failure if Ninja stops before each step has a result.

    It yields several times a second, for the caller to have `follower` read the events.
    """
    jobs, limits = plan.options.jobs, plan.options.limits
    step = {"limit": limits.compile, "launcher": launcher.words, "unknown_inputs": UNKNOWN_INPUTS}
    env = {
        **plan.target.toolchain.env,
        **launcher.env,
        "_KERNELWRIGHT_STEP": json.dumps(step),
        "TMPDIR": "tmp",
        # Diagnosis reads the compilers' English.
        "LC_ALL": None,
        "LC_MESSAGES": "C",
        "MAKEFLAGS": None,
        # Huge pages for malloc spare clang about a tenth of its time. An older glibc ignores this.
        "GLIBC_TUNABLES": os.environ.get("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1"),
    }
    command = [find_ninja(), "-k", "0", "-j", jobs]
    if Path(launcher.words[-1]).name == "sccache":
        # If a step started the server, the server would be killed with it while others need it.
        command = ["sh", "-c", '"$0" --start-server; exec "$@"', launcher.words[-1], *command]
    limit = (limits.compile + 10) * len(follower.steps) + limits.probe
    ninja = yield from process.running(command, limit=limit, cwd=plan.folder, env=env)
    stopped = (
        ninja.timed_out or ninja.code < 0 or follower.running or _NINJA_ERROR.search(ninja.output)
    )
    if not ninja.ok and (stopped or all(result.ok for result in follower.results.values())):
        raise _ninja_failure(ninja, plan)


def _ninja_failure(ninja: Result, plan: Plan) -> Failure:
    if "No space left" in ninja.output:
        fix = "Free some space, or move the output with KERNELWRIGHT_BUILD_DIR."
        return Failure(Finding(Code.DISK_FULL, f"The disk that holds {plan.folder} is full.", fix))
    if error := _NINJA_ERROR.search(ninja.output):
        ninja = replace(ninja, output=error[0])
    fix = f"Run the build again. If it stops again, run `{PROGRAM} build.clean` first."
    return Failure.of(ninja, Code.BUILD_ERROR, "Ninja stopped", fix)
