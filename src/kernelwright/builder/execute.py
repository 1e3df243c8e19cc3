"""Runs steps through Ninja, following its progress."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from kernelwright import process
from kernelwright.builder import caches, ninja_file, schedule
from kernelwright.builder.launcher import Launcher, choose_launcher
from kernelwright.builder.plan import Plan, Step
from kernelwright.builder.target import compiler_variables
from kernelwright.checks import Code, Finding
from kernelwright.errors import Failure
from kernelwright.files import (
    cache_of,
    digest,
    read_record,
    read_text,
    remove,
    whole_lines,
    write_record,
)
from kernelwright.program import PROGRAM
from kernelwright.progress import Progress, Update
from kernelwright.results import Result
from kernelwright.toolchain.host import find_ninja

_NINJA_ERROR = re.compile(r"^ninja: (?:error|fatal): .*", re.MULTILINE)


@dataclass(frozen=True)
class Outcome:
    step: Step
    # None when there was nothing to do.
    result: Result | None
    # What the step took when it last ran.
    seconds: float
    # With --verbose: why it ran, and where its time went.
    explanation: str = ""

    @property
    def failed(self) -> bool:
        return self.result is not None and not self.result.ok


@dataclass
class _Follower:
    """Reads the events that the guards append while Ninja runs."""

    folder: Path
    steps: Mapping[str, Step]
    progress: Progress
    position: int = 0
    running: dict[str, str] = field(default_factory=dict)
    results: dict[str, Result] = field(default_factory=dict)

    def __call__(self) -> None:
        for line in whole_lines(self.folder / "events.jsonl", self.position):
            self.position += len(line)
            # On a full disk, a guard may have written only part of its line.
            with suppress(ValueError, KeyError):
                self._take(line)

    def _take(self, line: bytes) -> None:
        event = json.loads(line)
        step, line_to_print = self.steps[event["output"]], ""
        if "result" in event:
            result = process.result_from(event["result"], self.folder / step.log)
            self.results[step.output] = result
            self.running.pop(step.output, None)
            line_to_print = (
                f"{step.label}: {'done' if result.ok else 'failed'} in {result.seconds:.1f} s"
            )
        else:
            self.running[step.output] = step.label
        doing = ", ".join(self.running.values())
        self.progress(Update(doing, line_to_print, len(self.results), len(self.steps)))


def execute(plan: Plan, goals: Sequence[Step]) -> list[Outcome]:
    """Bring `goals` up to date, going on past failures. A link's objects must be among them."""
    options, record = plan.options, plan.folder / "seconds.json"
    seconds: dict[str, float] = read_record(record) or {}
    steps = {step.output: step for step in (*plan.compiles, *goals)}
    launcher = choose_launcher(plan.target, options.cache, options.pch, options.limits.probe)
    ordered = schedule.longest_first(plan, list(steps.values()), seconds)
    if launcher.is_foreign:
        ordered = [_with_own_headers(plan, step) for step in ordered]
    ninja_file.write_ninja_file(plan, ordered, goals)
    ninja_file.write_compile_commands(plan)
    ninja_file.write_preambles(plan)
    follower = _Follower(plan.folder, {step.output: step for step in goals}, options.progress)
    ninja = _run_ninja(plan, launcher, follower)
    if any(steps[output].source for output in follower.results):
        caches.trim(options.cache.size)
    reasons = schedule.reasons(plan, ninja.output)
    # A step without a result counts as up to date, which is wrong if Ninja stopped early.
    stopped = (
        ninja.timed_out or ninja.code < 0 or follower.running or _NINJA_ERROR.search(ninja.output)
    )
    if not ninja.ok and (stopped or all(result.ok for result in follower.results.values())):
        raise _ninja_failure(ninja, plan)
    if _give_up_on_slow_headers(plan, follower.results):
        return execute(plan, goals)
    outcomes = []
    for step in goals:
        result = follower.results.get(step.output)
        if result and result.ok:
            seconds[step.output] = result.seconds
        elif result:
            whole = read_text(plan.folder / step.log)
            result = replace(result, output=max(whole, result.output, key=len))
        took = result.seconds if result else seconds.get(step.output, 0)
        explanation = (
            _explanation(plan, step, reasons) if options.verbose and result and result.ok else ""
        )
        outcomes.append(Outcome(step, result, took, explanation))
    with suppress(OSError):
        write_record(record, seconds)
    return outcomes


def _give_up_on_slow_headers(plan: Plan, results: Mapping[str, Result]) -> bool:
    """Turn precompiling off for files that timed out with it. Return whether there were any."""
    late = [output for output, result in results.items() if result.timed_out]
    blamed = [o for o in late if (plan.folder / "tmp" / f"{Path(o).name}.precompiling").exists()]
    for output in blamed:
        (plan.folder / f"{output}.strikes").write_text("strike\n" * 2)
    return bool(blamed)


def _with_own_headers(plan: Plan, step: Step) -> Step:
    """Add the project's headers as inputs: other launchers miss those of the device passes."""
    reached = sorted(plan.scan.reach(step.source.path)) if step.source else []
    return replace(step, inputs=(*step.inputs, *map(plan.mirror.name, reached)))


def _explanation(plan: Plan, step: Step, reasons: Mapping[str, str]) -> str:
    if step.source is None:
        return ""
    spent = json.loads(read_text(plan.folder / "tmp" / f"{Path(step.output).name}.spent") or "{}")
    parts = ", ".join(f"{name} {seconds:.1f} s" for name, seconds in spent.items())
    return f"{reasons.get(step.output, 'not built before')}; {parts or 'taken from ccache'}"


def _run_ninja(plan: Plan, launcher: Launcher, follower: _Follower) -> Result:
    for stale in ("events.jsonl", "tmp"):
        remove(plan.folder / stale)
    # A killed compiler leaves temporary files. In this folder, the next build removes them.
    (plan.folder / "tmp").mkdir()
    jobs, limits = plan.options.jobs, plan.options.limits
    step = {
        "limit": limits.compile,
        "launcher": launcher.words,
        "headers": "" if launcher.is_foreign else str(cache_of("headers")),
        "compiler": digest(
            plan.target.toolchain.stamps, plan.target.host.stamps, compiler_variables()
        ),
        "jobs": jobs,
        "id": os.urandom(8).hex(),
    }
    env = {
        **plan.target.toolchain.env,
        **launcher.env,
        "KERNELWRIGHT_STEP": json.dumps(step),
        "TMPDIR": "tmp",
        # Diagnosis reads the compilers' English.
        "LC_ALL": None,
        "LC_MESSAGES": "C",
        "MAKEFLAGS": None,
    }
    command = [
        find_ninja(),
        "-k",
        "0",
        "-j",
        jobs,
        *(("-d", "explain") if plan.options.verbose else ()),
    ]
    if Path(launcher.words[-1]).name == "sccache":
        # If a step started the server, the server would be killed with it while others need it.
        command = ["sh", "-c", '"$0" --start-server; exec "$@"', launcher.words[-1], *command]
    limit = (limits.compile + 10) * len(follower.steps) + limits.probe
    return process.run(command, limit=limit, cwd=plan.folder, env=env, tick=follower)


def _ninja_failure(ninja: Result, plan: Plan) -> Failure:
    if "No space left" in ninja.output:
        fix = "Free some space, or move the output with KERNELWRIGHT_BUILD_DIR."
        return Failure(Finding(Code.DISK_FULL, f"The disk that holds {plan.folder} is full.", fix))
    if error := _NINJA_ERROR.search(ninja.output):
        ninja = replace(ninja, output=error[0])
    # Ninja's own records may be what is damaged, and the next run can do without them.
    for name in (".ninja_log", ".ninja_deps"):
        remove(plan.folder / name)
    fix = f"Run the build again. If it stops again, run `{PROGRAM} build.clean` first."
    return Failure.of(ninja, Code.BUILD_ERROR, "Ninja stopped", fix)
