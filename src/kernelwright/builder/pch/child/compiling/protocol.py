"""What the builder and the wrapper tell each other. Both import it."""

from __future__ import annotations

import json
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from .commands import read_lines


class Part(NamedTuple):
    lines: Sequence[str] = ()
    # The macros that its conditions depend on.
    tested: Sequence[str] = ()


class Preamble(NamedTuple):
    # The directives up to the heaviest include, that include's name, and those up to the last one.
    first: Part
    heaviest: str
    rest: Part = Part()
    # Whether torch's umbrella headers may be read before all of `first`.
    is_movable: bool = False
    # The include guards that were left out, and so are not defined when it is precompiled.
    include_guards: Sequence[str] = ()

    @property
    def key(self) -> object:
        return self.first, self.heaviest, self.rest


class PchRequest(NamedTuple):
    """Lets one source use a PCH. It is a file, since the command is a part of ccache's key."""

    preamble: Preamble
    # How many sources of this build are likely to share the PCH, this one included.
    sharers: int
    jobs: int
    # Whether an idle core could precompile one pass while this step does the other.
    has_idle_core: bool
    is_forced: bool
    task_id: str
    store: str
    # Digests of the compilers, and of the names in each include folder outside the project.
    # The folders that are searched without a flag of the project's are together under "".
    compilers: str
    listings: Mapping[str, str]

    @staticmethod
    def read(path: Path) -> PchRequest:
        (first, heaviest, rest, *more), *others = json.loads(path.read_bytes())
        return PchRequest(Preamble(Part(*first), heaviest, Part(*rest), *more), *others)


class StepFiles:
    """The files of one compile in the build folder. Those in tmp/ last for one run of Ninja."""

    def __init__(self, output: str, folder: Path = Path()) -> None:
        self.stem = folder / "tmp" / Path(output).name
        self.request = Path(f"{self.stem}.request")
        # Exists once the wrapper has started to make a PCH, or to wait for one.
        self.precompiling = Path(f"{self.stem}.precompiling")
        self.timings = Path(f"{self.stem}.timings")
        # A line for each time that the compile failed with a PCH and passed without.
        self.failures = folder / f"{output}.pch-failures"

    @contextmanager
    def timed(self, part: str) -> Iterator[None]:
        """Record the seconds that a part of the compile takes, for --verbose."""
        started = time.monotonic()
        yield
        with suppress(OSError), self.timings.open("a") as file:
            file.write(f"{time.monotonic() - started} {part}\n")

    def describe_timings(self) -> str:
        totals: dict[str, float] = defaultdict(float)
        for seconds, _, part in (line.partition(" ") for line in read_lines(self.timings)):
            totals[part] += float(seconds)
        return ", ".join(f"{part} {seconds:.1f} s" for part, seconds in totals.items())
