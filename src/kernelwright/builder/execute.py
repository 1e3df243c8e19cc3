"""Brings steps up to date: the ledger says which are stale, and Ninja runs those."""

from __future__ import annotations

import os
from collections.abc import Collection, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import cache

from kernelwright.base.cache import read_record, write_record
from kernelwright.base.files import remove
from kernelwright.base.results import Result
from kernelwright.base.text import read_if_present
from kernelwright.builder import caches, manifest
from kernelwright.builder.ledger.entries import Ledger, LedgerEntry
from kernelwright.builder.ledger.missed_files import missed_files
from kernelwright.builder.ledger.step_inputs import StepInputs
from kernelwright.builder.ninja import build_file
from kernelwright.builder.ninja.launcher import Launcher, choose_launcher
from kernelwright.builder.ninja.run import Follower, clear_last_run, run_ninja
from kernelwright.builder.pch import schedule, wrapper
from kernelwright.builder.plan import Plan, Step

_CLANG_EDITS = "CCC_OVERRIDE_OPTIONS"
_MAX_ERRORS = 1000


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


def execute(plan: Plan, goals: Sequence[Step]) -> list[Outcome]:
    """Bring `goals` up to date, going on past failures. Return their outcomes, in their order.

    A link's objects must be among them, or up to date.
    """
    last = {outcome.step: outcome for outcome in outcomes_as_they_end(plan, goals)}
    return [last[step] for step in goals]


def outcomes_as_they_end(plan: Plan, goals: Sequence[Step]) -> Generator[Outcome, None, None]:
    """Like `execute`, but yield each outcome as soon as it is certain. Close it to stop the build.

    A failure is a step's last outcome. A pass is followed by another outcome only if a header that
    the scan had missed makes the step run again.
    """
    options, record = plan.options, plan.folder / "seconds.json"
    launcher = choose_launcher(plan.target, options.cache, options.pch, options.limits.probe)
    seconds: dict[str, float] = read_record(record) or {}
    build_file.write_compile_commands(plan)
    ledger = Ledger.open(plan.folder)
    ran: set[Step] = set()
    held: dict[Step, Outcome] = {}
    left = list(goals)
    while stale := _remove_stale(inputs := StepInputs(plan, ledger), left):
        attempt = _Attempt(inputs, stale)
        with plan.mirror.linked_to(plan.staged.other_folders):
            yield from _run(attempt, launcher, seconds)
        ran = (ran - stale.keys()) | attempt.ended.keys()
        held = {step: each for step, each in held.items() if step not in stale} | attempt.held
        seconds |= {s.output: each.seconds for s, each in attempt.ended.items() if not each.failed}
        if attempt.missed:
            plan = plan.with_files(attempt.missed)
            ledger.check_files(list(ledger.files))
        elif not attempt.held:
            break
        left = _still_possible(left, attempt.certain_failures)
    if any(step.source for step in ran):
        caches.trim(options.cache.size)
    with suppress(OSError):
        ledger.save()
        write_record(record, seconds)
    yield from held.values()
    yield from (Outcome(s, None, seconds.get(s.output, 0)) for s in goals if s not in ran)


@dataclass
class _Attempt:
    """One run of Ninja, and what its steps have shown so far."""

    inputs: StepInputs
    # The steps to run, each with the reason.
    stale: Mapping[Step, tuple[str, ...]]
    ended: dict[Step, Outcome] = field(default_factory=dict)
    # Files that a compiler read and the scan missed.
    missed: set[str] = field(default_factory=set)
    # The outcomes that call for another attempt: the step read such a file, or it timed out while
    # precompiling.
    held: dict[Step, Outcome] = field(default_factory=dict)

    @property
    def certain_failures(self) -> list[Step]:
        return [s for s, outcome in self.ended.items() if outcome.failed and s not in self.held]

    def take(self, step: Step, result: Result, read: Sequence[str]) -> Outcome | None:
        """Note how a step ended. Return its outcome if another attempt would not change it."""
        plan = self.inputs.plan
        outcome = self.ended[step] = _outcome(plan, step, result, self.stale[step])
        printed = [outcome.result.output] if outcome.result and outcome.failed else []
        missed = missed_files(plan, read, printed)
        self.missed |= missed
        is_slow = result.timed_out and wrapper.drop_slow_pch(plan, step)
        if missed or is_slow:
            self.held[step] = outcome
            return None
        return outcome


def _still_possible(goals: Sequence[Step], failed: Collection[Step]) -> list[Step]:
    """The goals without those that have failed, and without the links that need them."""
    lost = {step.output for step in failed}
    return [step for step in goals if lost.isdisjoint((step.output, *step.inputs))]


def _remove_stale(inputs: StepInputs, goals: Sequence[Step]) -> dict[Step, tuple[str, ...]]:
    """Remove the outputs that must be made again. Return their steps, each with the reason."""
    plan, ledger = inputs.plan, inputs.ledger
    ledger.check_listings(inputs.listings)
    stale: dict[Step, tuple[str, ...]] = {}
    # The compiles come first, since each makes the links of its object stale.
    for steps in ([s for s in goals if s.source], [s for s in goals if not s.source]):
        found = {s: why for s in steps if (why := ledger.why_stale(s.output, inputs.key(s)))}
        ledger.mark_remade([step.output for step in found])
        stale |= found
    if ledger.why_stale(plan.library.name):
        manifest.withdraw(plan.library)
    for step in stale:
        for name in (step.output, step.depfile):
            remove(plan.folder / name)
    return stale


def _run(attempt: _Attempt, launcher: Launcher, seconds: Mapping[str, float]) -> Iterator[Outcome]:
    """Run the steps, and enter them in the ledger. Yield the outcomes that are certain."""
    inputs, steps = attempt.inputs, list(attempt.stale)
    plan, ledger = inputs.plan, inputs.ledger
    entries = {step.output: inputs.entry(step) for step in steps}
    requests = {} if launcher.is_custom else wrapper.pch_requests(inputs, steps)
    ordered = schedule.in_order(plan, steps, requests, seconds)
    variables = {step: _variables(inputs, step, entries[step.output]) for step in ordered}
    build_file.write_ninja_file(plan, variables)
    follower = Follower(plan.folder, {step.output: step for step in steps}, plan.options.progress)
    started = clear_last_run(plan.folder)
    wrapper.write_requests(plan, requests)

    @cache
    def read_by(output: str) -> list[str]:
        # Other launchers than ccache do not report the headers of the device passes.
        return inputs.files_read(follower.steps[output], with_scan=launcher.is_custom) or []

    def certain(outputs: Iterable[str]) -> Iterator[Outcome]:
        for output in outputs:
            step, result = follower.steps[output], follower.results[output]
            if outcome := attempt.take(step, result, read_by(output)):
                yield outcome

    try:
        with closing(run_ninja(plan, launcher, follower)) as ticks:
            for _ in ticks:
                yield from certain(o for o in follower.read_events() if not follower.was_stopped(o))
        yield from certain(filter(follower.was_stopped, follower.results))
    finally:
        # Even after Ctrl-C or a time limit, so that the next run goes on from here.
        passed = (output for output, result in follower.results.items() if result.ok)
        ledger.add({o: (entries[o], read_by(o)) for o in passed if read_by(o)}, started)
        with suppress(OSError):
            ledger.save()


def _variables(inputs: StepInputs, step: Step, entry: LedgerEntry) -> dict[str, str]:
    if step.source is None:
        return {}
    namespace = os.environ.get("CCACHE_NAMESPACE", "") + entry.namespace
    variables = {**inputs.variables(step), "CCACHE_NAMESPACE": namespace}
    variables[_CLANG_EDITS] = _with_error_limit({**os.environ, **variables}.get(_CLANG_EDITS, ""))
    before = inputs.ledger.entries.get(step.output)
    # ccache cannot see what made the object stale, and would give the same one again.
    if before and before.escapes_ccache and before.namespace == entry.namespace:
        variables["CCACHE_RECACHE"] = "1"
    return variables


def _outcome(plan: Plan, step: Step, result: Result, reason: tuple[str, ...]) -> Outcome:
    if not result.ok:
        whole = read_if_present(plan.folder / step.log)
        result = replace(result, output=max(whole, result.output, key=len))
    if not (plan.options.verbose and result.ok and step.source):
        return Outcome(step, result, result.seconds)
    name, event = reason
    shown = name and (plan.own_name(name) or (plan.folder / name).resolve())
    explanation = f"{shown} {event}; {wrapper.describe_timings(plan, step)}".lstrip()
    return Outcome(step, result, result.seconds, explanation)


def _with_error_limit(edits: str) -> str:
    """Have clang go on past 20 errors, unless the project sets a limit of its own.

    As a variable, the option is no part of the command or of ccache's key, and GCC never sees it.
    `#` keeps clang from announcing the change, and `^` puts the option before all others.
    """
    return f"#^-ferror-limit={_MAX_ERRORS} {edits.removeprefix('#')}".rstrip()
