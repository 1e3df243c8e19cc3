"""Brings steps up to date: the ledger says which are stale, and Ninja runs those."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from kernelwright.builder import caches, manifest, ninja_file, schedule
from kernelwright.builder.launcher import Launcher, choose_launcher
from kernelwright.builder.ledger import Entry, Ledger
from kernelwright.builder.missed_files import missed_files
from kernelwright.builder.ninja import Follower, clear_last_run, run_ninja
from kernelwright.builder.plan import Plan, Step
from kernelwright.builder.preambles import find_preambles
from kernelwright.builder.step_inputs import StepInputs
from kernelwright.files import read_if_present, read_record, remove, write_record
from kernelwright.results import Result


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


def execute(plan: Plan, goals: Sequence[Step], *, within: float | None = None) -> list[Outcome]:
    """Bring `goals` up to date, going on past failures.

    A link's objects must be among them, or up to date. `within` limits the seconds for them all.
    Running out of them is a Failure. But if a step has failed by then, that is returned instead.
    """
    options, record = plan.options, plan.folder / "seconds.json"
    launcher = choose_launcher(plan.target, options.cache, options.pch, options.limits.probe)
    seconds: dict[str, float] = read_record(record) or {}
    ninja_file.write_compile_commands(plan)
    ledger = Ledger.open(plan.folder)
    ran: dict[str, Outcome] = {}
    while stale := _remove_stale(inputs := StepInputs(plan, ledger), goals):
        with plan.mirror.linked_to(plan.staged.other_folders):
            results, read = _run(inputs, list(stale), launcher, seconds, within)
        for step, reason in stale.items():
            ran.pop(step.output, None)
            if result := results.get(step.output):
                ran[step.output] = _outcome(plan, step, result, reason)
        seconds |= {output: result.seconds for output, result in results.items() if result.ok}
        printed = (each.result.output for each in ran.values() if each.result and each.failed)
        if missed := missed_files(plan, read, printed):
            plan = plan.with_files(missed)
            ledger.check_files(list(ledger.files))
        elif not _give_up_on_slow_headers(plan, results):
            break
    if any(outcome.step.source for outcome in ran.values()):
        caches.trim(options.cache.size)
    with suppress(OSError):
        ledger.save()
        write_record(record, seconds)
    return [ran.get(s.output) or Outcome(s, None, seconds.get(s.output, 0)) for s in goals]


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


def _run(
    inputs: StepInputs,
    steps: Sequence[Step],
    launcher: Launcher,
    seconds: Mapping[str, float],
    within: float | None,
) -> tuple[Mapping[str, Result], set[str]]:
    """Run the steps, and enter them in the ledger. Return their results, and all that they read."""
    plan, ledger = inputs.plan, inputs.ledger
    entries = {step.output: inputs.entry(step) for step in steps}
    preambles = find_preambles(plan) if any(step.source for step in steps) else {}
    ordered = schedule.longest_first(plan, steps, preambles, seconds)
    variables = {step: _variables(inputs, step, entries[step.output]) for step in ordered}
    ninja_file.write_ninja_file(plan, variables)
    ninja_file.write_preambles(plan, steps, preambles)
    follower = Follower(plan.folder, {step.output: step for step in steps}, plan.options.progress)
    started = clear_last_run(plan.folder)
    try:
        run_ninja(plan, launcher, follower, inputs.outside_digest, within)
    finally:
        # Even after Ctrl-C or a time limit, so that the next run goes on from here.
        finished = (step for step in steps if step.output in follower.results)
        # Other launchers than ccache do not report the headers of the device passes.
        read = {s.output: inputs.files_read(s, with_scan=launcher.is_foreign) for s in finished}
        made = {
            o: (entries[o], files) for o, files in read.items() if files and follower.results[o].ok
        }
        ledger.add(made, started)
        with suppress(OSError):
            ledger.save()
    return follower.results, {name for files in read.values() for name in files or ()}


def _variables(inputs: StepInputs, step: Step, entry: Entry) -> dict[str, str]:
    if step.source is None:
        return {}
    namespace = os.environ.get("CCACHE_NAMESPACE", "") + entry.namespace
    variables = {**inputs.variables(step), "CCACHE_NAMESPACE": namespace}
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
    spent = read_if_present(plan.folder / "tmp" / f"{Path(step.output).name}.spent")
    parts = ", ".join(f"{part} {took:.1f} s" for part, took in json.loads(spent or "{}").items())
    explanation = f"{shown} {event}; {parts or 'taken from ccache'}".lstrip()
    return Outcome(step, result, result.seconds, explanation)


def _give_up_on_slow_headers(plan: Plan, results: Mapping[str, Result]) -> bool:
    """Turn precompiling off for files that timed out with it. Return whether there were any."""
    late = [output for output, result in results.items() if result.timed_out]
    blamed = [o for o in late if (plan.folder / "tmp" / f"{Path(o).name}.precompiling").exists()]
    for output in blamed:
        (plan.folder / f"{output}.strikes").write_text("strike\n" * 2)
    return bool(blamed)
