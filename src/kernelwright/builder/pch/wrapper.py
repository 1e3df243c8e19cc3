"""The builder's side of the compiler wrapper: its command, and the requests for PCHs."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from kernelwright.base import process
from kernelwright.base.cache import cache_of
from kernelwright.base.stamps import digest
from kernelwright.builder.commands import search_path
from kernelwright.builder.ledger.step_inputs import StepInputs
from kernelwright.builder.pch.child.compiling import policy
from kernelwright.builder.pch.child.compiling.protocol import PchRequest, StepFiles
from kernelwright.builder.pch.preambles import find_preambles, sharing_group
from kernelwright.builder.pch.walk import HEAVY
from kernelwright.builder.plan import Plan, Step
from kernelwright.builder.target import compiler_variables
from kernelwright.project.model import Source

WRAPPER = "kernelwright-compile"
_CHILD = Path(__file__).with_name("child")
WRAPPER_COMMAND = ("env", f"PYTHONPATH={_CHILD}", process.GUARD[0], "-S", "-m", "compiling")
# With the process id, which containers reuse, this tells one task's compiles from another's.
_SALT = os.urandom(8).hex()


def pch_requests(inputs: StepInputs, steps: Sequence[Step]) -> dict[Source, PchRequest]:
    """A request for each source of these steps that could use a PCH."""
    plan, options, target = inputs.plan, inputs.plan.options, inputs.plan.target
    compiles = [step for step in steps if step.source]
    usable = [s for s in compiles if not policy.keeps_failing(StepFiles(s.output, plan.folder))]
    if not (preambles := find_preambles(plan, usable)):
        return {}
    sharers = Counter(sharing_group(*each) for each in preambles.items())
    has_idle_core = len(compiles) < options.jobs
    compilers = digest(target.toolchain.stamps, target.host.stamps, compiler_variables())
    listings, store = _outside_digests(inputs.listings), str(cache_of("headers"))
    return {
        source: PchRequest(
            preamble,
            sharers=sharers[sharing_group(source, preamble)],
            jobs=options.jobs,
            has_idle_core=has_idle_core and source.on_device and HEAVY[preamble.heaviest] > 0,
            is_forced=options.force_pch,
            task_id=f"{os.getpid()}-{_SALT}",
            store=store,
            compilers=compilers,
            listings=listings,
        )
        for source, preamble in preambles.items()
    }


def write_requests(plan: Plan, requests: Mapping[Source, PchRequest]) -> None:
    for step in plan.compiles:
        if step.source and (request := requests.get(step.source)):
            StepFiles(step.output, plan.folder).request.write_text(json.dumps(request))


def drop_slow_pch(plan: Plan, step: Step) -> bool:
    """After a timeout: if the step was precompiling, turn that off for it and return True."""
    files = StepFiles(step.output, plan.folder)
    if was_precompiling := files.precompiling.exists():
        policy.record_failures(files, policy.MAX_FAILURES)
    return was_precompiling


def describe_timings(plan: Plan, step: Step) -> str:
    """Where a compile's time went."""
    return StepFiles(step.output, plan.folder).describe_timings() or "taken from ccache"


def _outside_digests(listings: Mapping[str, Sequence[str]]) -> dict[str, str]:
    always = {*search_path.from_variables(), *(top for top in listings if top.startswith("sys"))}
    found = {top: digest(listings[top]) for top in listings if not top.startswith(("src", "sys"))}
    return found | {"": digest({top: listings[top] for top in sorted(always)})}
