"""What a command was doing when it passed its time limit."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from kernelwright.base.checks import Code, Finding
from kernelwright.base.results import Activity, Result
from kernelwright.base.text import megabytes

_PASSES = {
    "cc1plus": "the host compile",
    "cicc": "nvcc's device compile",
    "ptxas": "nvcc's assembler, ptxas",
    "cudafe++": "nvcc's front end",
    "lld": "the device link",
    "ld": "the link",
    "collect2": "the link",
    "as": "the assembler",
}
# What a process waits for, by a pattern for the kernel function in which it sleeps.
_WAIT_CHANNELS = {
    "lock": "a file lock",
    "pipe|fifo|wait_for_partner": "a pipe with nothing at its other end",
    "nfs|rpc": "a network file system",
    "nanosleep|hrtimer": "a sleep",
    "futex": "another thread",
    "poll|select|sk_wait": "input or a timer",
    "kfd|amdgpu|dma_fence": "the GPU driver",
}
_SOURCES = (".cu", ".hip", ".cpp", ".cc", ".cxx", ".c")
_BUSY = 0.1
_THRASHING = 20


def explain_timeout(result: Result, file: str | None = None) -> Finding:
    culprit = _culprit(result.activity)
    if culprit is None:
        cause = f"{file or Path(result.argv[0]).name} did not finish within {result.limit:g} s."
        fix = "Read its log, and raise --timeout if it was making progress."
        return Finding(Code.TIMEOUT, cause, fix, file)
    # The argument of `sh -c` is a whole command, which may also end in a source.
    words = () if Path(culprit.argv[0]).name in ("sh", "bash") else reversed(culprit.argv)
    file = file or next((word for word in words if word.endswith(_SOURCES)), None)
    where = f"After {result.limit:g} s, {file or 'the command'} was in {_pass_of(culprit.argv)}"
    memory = megabytes(culprit.memory)
    if culprit.page_ins > _THRASHING and culprit.cpu_share < 0.5:
        cause = f"{where}, short of memory: it uses {memory} and waits for pages from disk."
        fix = "Lower --jobs or MAX_JOBS, or give the job more memory."
    elif culprit.cpu_share >= _BUSY or culprit.state == "running":
        cause = f"{where}, still computing ({culprit.cpu_share:.0%} of a core, {memory})."
        fix = "Raise --timeout, or use fewer targets, template instantiations or unrolled loops."
    else:
        cause = f"{where}, blocked on {_blocked_on(culprit)}."
        fix = "More time will not help. Remove what it waits for, then run it again."
    return Finding(Code.TIMEOUT, cause, fix, file)


def _culprit(activity: Sequence[Activity]) -> Activity | None:
    """The busiest process. If all are idle, the last one started, since parents wait for children."""
    alive = [process for process in activity if process.state != "zombie"]
    busy = [p for p in alive if p.cpu_share >= _BUSY or p.page_ins > _THRASHING]
    if busy:
        return max(busy, key=lambda process: (_is_pass(process), process.cpu_share))
    stuck = [process for process in alive if not process.waits_on.startswith("do_wait")]
    return (stuck or alive)[-1] if alive else None


def _is_pass(process: Activity) -> bool:
    return "-cc1" in process.argv or Path(process.argv[0]).name in _PASSES


def _pass_of(argv: Sequence[str]) -> str:
    name = Path(argv[0]).name
    if "-fcuda-is-device" in argv and "-target-cpu" in argv[:-1]:
        return f"the device pass for {argv[argv.index('-target-cpu') + 1]}"
    if "-cc1" in argv:
        return "the host pass"
    return _PASSES.get(name, f"`{' '.join([name, *argv[1:3]])[:80]}`")


def _blocked_on(process: Activity) -> str:
    if process.state in ("stopped", "tracing-stop"):
        return "a stop signal"
    call = process.waits_on.partition(" ")[0]
    known = (meaning for pattern, meaning in _WAIT_CHANNELS.items() if re.search(pattern, call))
    meaning = next(known, "disk input or output" if process.state == "disk-sleep" else "the kernel")
    return f"{meaning} ({process.waits_on})" if process.waits_on else meaning
