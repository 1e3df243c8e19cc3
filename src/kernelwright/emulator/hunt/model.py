"""What child/kernelwright_hunt/ and native/hunt/answers.cpp record about a failure."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from kernelwright.base.text import GrowingFile
from kernelwright.emulator.records import Place


@dataclass(frozen=True)
class Launch:
    symbol: str
    library: str
    grid: tuple[int, ...]
    block: tuple[int, ...]
    # How many of these came in a row.
    count: int


@dataclass(frozen=True)
class Site:
    """An instruction of a kernel."""

    symbol: str
    library: str
    object: str
    stack: tuple[int, ...]

    @property
    def place(self) -> Place:
        return Place("", self.stack, self.object)


@dataclass(frozen=True)
class Difference:
    """A failed comparison of two tensors, and its first wrong element."""

    index: tuple[int, ...]
    values: tuple[str, str]
    wrong: int
    total: int
    is_float: bool
    # Whether any of the wrong elements is one.
    has_nan: bool
    # Whether it has none, and all of its floats differ only in their last bits.
    needs_tolerance: bool
    # Whether each tensor has the look of numbers that were saved from another run.
    may_be_recorded: tuple[bool, bool]


@dataclass(frozen=True)
class Writer:
    """What last wrote one side of the first wrong element."""

    kind: Literal[
        # A kernel did, in one of these ways.
        "store",
        "atomic",
        # A kernel did, but the comparison saw another value than the kernel stores when run again.
        "changed",
        # One of torch's ops, a copy, a fill or a library did.
        "operation",
        # One of those wrote to its tensor, but only to some elements.
        "partial",
        # It was copied from the host.
        "host",
        # Nothing did in this test, or in the part of it that the journal still holds.
        "none",
        "forgotten",
        # The element is not known to come from the device.
        "unfollowed",
        # A launch that cannot be run again, for one of these reasons, may have.
        "too-large",
        "host-memory",
    ]
    name: str = ""
    site: Site | None = None
    block: tuple[int, ...] = ()
    thread: tuple[int, ...] = ()


@dataclass(frozen=True)
class Clue:
    """Something that was seen when the launches ran again."""

    kind: Literal[
        # The result is a NaN, and no operand is.
        "nan-made",
        # A load, which matters only if what it brought in is a NaN.
        "nan-loaded",
        # By the width or more. The detail is the width and the count.
        "shift",
        "fp8",
        # One of torch's ops drew from the device's generator.
        "random",
        # A shuffle by 16 lanes in the lower or the upper half of a wave, and one by 32 lanes.
        "shuffle-low",
        "shuffle-high",
        "shuffle-wide",
        # Just lanes 0 and 32 stored what such a shuffle by 32 gave.
        "stored-by-halves",
        # One word of a comparison's 64 bits was read alone. The low one counts only if the high
        # one is not zero.
        "ballot-low",
        "ballot-high",
    ]
    site: Site | None
    detail: str
    # Whether a value that depends on it reached shared or global memory.
    is_stored: bool


@dataclass(frozen=True)
class Failure:
    # Empty for a whole script.
    test: str
    # The latest ones, and how many there were in all.
    launches: tuple[Launch, ...]
    launch_count: int
    # The test's place among those that were collected.
    order: int = 0
    difference: Difference | None = None
    # These two have an entry for each side of the difference, if either comes from the device.
    writers: tuple[Writer, ...] = ()
    behind: tuple[tuple[int, ...], ...] = ()
    # None if the launches were not traced.
    clues: tuple[Clue, ...] | None = None
    # C++'s names for the dtypes that were copied.
    types: tuple[str, ...] = ()
    # Whether anything else was copied to the host once random numbers had been drawn.
    host_may_know_draws: bool = True
    # Whether the test itself rejected a result, as opposed to an error in some call.
    is_failed_check: bool = False
    # The latest choices of Triton's autotuner, and whether the test ran trials for each.
    choices: tuple[tuple[str, bool], ...] = ()

    def clues_behind(self, side: int) -> list[Clue]:
        return [self.clues[n] for n in self.behind[side]] if self.clues and self.behind else []

    def relevant_clues(self) -> list[Clue]:
        """Those that the wrong element depends on. Without one, those that any result does."""
        if self.writers:
            return [*self.clues_behind(0), *self.clues_behind(1)]
        return [clue for clue in self.clues or () if clue.is_stored]

    def stored_nans(self) -> list[Clue]:
        return [clue for clue in self.clues or () if clue.kind == "nan-made" and clue.is_stored]

    def sites(self) -> Iterator[Site]:
        yield from (each.site for each in self.writers if each.site)
        yield from (c.site for c in (*self.relevant_clues(), *self.stored_nans()) if c.site)


def read_failures(path: Path) -> list[Failure]:
    """One for each test, in their order. Of the scripts, it is the one that ended last."""
    found: dict[str, Failure] = {}
    for line in GrowingFile(path).new_lines():
        # A full disk can cut a line short.
        with suppress(ValueError):
            failure = msgspec.convert(json.loads(line), Failure)
            if not (failure.test and failure.test in found):
                found[failure.test] = failure
    return sorted(found.values(), key=lambda failure: failure.order)
