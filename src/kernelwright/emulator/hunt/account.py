"""Says what happened in a failed test. It holds only facts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kernelwright.emulator.hunt.launches import list_launches
from kernelwright.emulator.hunt.model import Clue, Difference, Failure, Writer
from kernelwright.emulator.hunt.names import Names

_BY_KERNELS = ("store", "atomic")
_WRITERS = {
    "store": "was stored by {where}, in block {block}, thread {thread}",
    "atomic": "was last updated by atomics of {where}, such as in block {block}, thread {thread}",
    "changed": (
        "is not what {where} stores there when it runs again, so the host has changed it since, "
        "or the kernel's result depends on the order of its blocks"
    ),
    "operation": "comes from {name}, and no kernel wrote it after that",
    "partial": "may come from {name}, which was the last to write to some of its tensor",
    "host": "was copied from the host, and no kernel wrote it after that",
    "none": "was not written by any launch or op of this test",
    "forgotten": "was not written by the test's last launches and ops, which are all that is kept",
    "too-large": "cannot be traced, since {where} used over 64 MiB: try smaller tensors",
    "host-memory": "cannot be traced, since {where} used memory that the host has registered",
}


def account_of(failure: Failure, names: Names) -> Iterator[str]:
    difference = failure.difference
    if difference:
        yield _first_wrong(difference)
        for side, writer in _telling_writers(failure.writers):
            yield f"The {difference.values[side]} {_what_wrote(writer, names)}."
            if difference.values[side] == "NaN":
                yield from _nan_origin("That NaN", failure.clues_behind(side), names)
    is_nan_elsewhere = difference and difference.has_nan and "NaN" not in difference.values
    if is_nan_elsewhere or not failure.writers:
        yield from _nan_origin("The first NaN that a kernel stored", failure.stored_nans(), names)
    if failure.is_failed_check and failure.clues is None:
        yield "Its kernels run too long to be searched for a cause: try smaller tensors."
    for choice, had_trials in failure.choices:
        trials = ", after trial runs on the same tensors" if had_trials else ""
        yield f"Autotuning chose {choice}{trials}."
    yield f"Launches: {list_launches(failure.launches, failure.launch_count, names.kernels)}."


def _first_wrong(difference: Difference) -> str:
    values = " against ".join(difference.values)
    if difference.total == 1:
        return f"It compared {values}."
    count = f"{difference.wrong} of {difference.total} elements"
    which = "differs, at" if difference.wrong == 1 else "differ, first at"
    return f"{count} {which} {list(difference.index)}: {values}."


def _telling_writers(writers: Sequence[Writer]) -> list[tuple[int, Writer]]:
    """Where a kernel's result is compared with a reference, the reference's origin is no news."""
    sides = [(side, each) for side, each in enumerate(writers) if each.kind != "unfollowed"]
    if len(sides) == 2 and writers[0].site and writers[1].kind not in _BY_KERNELS:
        return sides[:1]
    return sides


def _what_wrote(writer: Writer, names: Names) -> str:
    where = names.where(writer.site) if writer.site else ""
    fields = {"where": where, "name": writer.name, "block": writer.block, "thread": writer.thread}
    return _WRITERS[writer.kind].format_map(fields)


def _nan_origin(subject: str, clues: Sequence[Clue], names: Names) -> Iterator[str]:
    clue = next((each for each in clues if each.kind.startswith("nan-")), None)
    if not (clue and clue.site):
        return
    where = names.where(clue.site)
    if clue.kind == "nan-loaded":
        yield f"{subject} came in with an input of {where}."
    else:
        instruction = f", where {clue.detail} made it from operands that were not NaN"
        yield f"{subject} arose in {where}{instruction if clue.detail else ''}."
