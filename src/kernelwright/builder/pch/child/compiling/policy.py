"""Whether a PCH is worth making. One that exists is used in any case, unless it keeps failing."""

from __future__ import annotations

from pathlib import Path

from .commands import read_lines
from .protocol import PchRequest, StepFiles

# Make GCC's PCH in the fourth task that could use it: the three before have lost what it costs.
_TASKS_WITHOUT_GCC_PCH = 3
# After this many failures that a plain compile did not have, a file gets no PCH.
MAX_FAILURES = 2


def pays_in_this_build(request: PchRequest, *, is_clang: bool) -> bool:
    # clang precompiles in the time of 1.2 compiles, but can do HIP's passes side by side.
    # GCC needs 1.7, and then halves each compile. The files of its first two rounds gain nothing.
    if is_clang:
        return request.is_forced or request.sharers > 1 or request.has_idle_core
    return request.is_forced or request.sharers > max(2 * request.jobs, 3)


def is_worth_making(request: PchRequest, history: Path, *, is_clang: bool) -> bool:
    """Whether it pays now, or has been missed often enough. `history` lists who has wanted it."""
    earlier = read_lines(history)
    if earlier if is_clang else len(set(earlier) - {request.task_id}) >= _TASKS_WITHOUT_GCC_PCH:
        return True
    history.parent.mkdir(parents=True, exist_ok=True)
    with history.open("a") as file:
        file.write(f"{request.task_id}\n")
    return pays_in_this_build(request, is_clang=is_clang)


def keeps_failing(files: StepFiles) -> bool:
    return len(read_lines(files.failures)) >= MAX_FAILURES


def record_failures(files: StepFiles, count: int) -> None:
    with files.failures.open("a") as file:
        file.write("failed\n" * count)
