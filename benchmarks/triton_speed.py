"""Triton's kernels on the emulator, with every check, against Triton's interpreter and ttsem."""

from __future__ import annotations

import argparse
import importlib.util
import json
import os
import shutil
import statistics
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, field
from pathlib import Path

from measure import TOOL, Cost, compare, measure

TURNS = 3
PROJECT = '[project]\nname = "kernels"\nversion = "1"\ndependencies = ["triton"]\n'


@dataclass(frozen=True)
class Runner:
    """One way to run the tests of triton_kernels.py."""

    name: str
    argv: Sequence[object]
    env: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Timing:
    # The launch of one program, with the kernel's compile.
    first: float
    whole: float


def run_tests(runner: Runner) -> dict[str, Timing]:
    """The times of each kernel. It exits if a result is wrong, or if there is a finding."""
    # The emulator's cache knows a kernel by its file, so in a new folder each is compiled again.
    with tempfile.TemporaryDirectory() as folder:
        project, times = Path(folder), Path(folder, "times")
        shutil.copy(Path(__file__).with_name("triton_kernels.py"), project / "test_kernels.py")
        (project / "pyproject.toml").write_text(PROJECT)
        variables = {"TIMES": times, "TRITON_CACHE_DIR": project / ".cache"}
        measure(runner.argv, project, {**runner.env, **variables})
        rows = map(json.loads, times.read_text().splitlines())
        return {kernel: Timing(*seconds) for kernel, *seconds in rows}


def medians(runners: Sequence[Runner]) -> Iterator[dict[str, Timing]]:
    # In turns, since a shared machine's speed drifts.
    turns = [[run_tests(runner) for runner in runners] for _ in range(TURNS)]
    for runs in zip(*turns, strict=True):
        timings = {kernel: [astuple(run[kernel]) for run in runs] for kernel in runs[0]}
        yield {
            kernel: Timing(*map(statistics.median, zip(*each, strict=True)))
            for kernel, each in timings.items()
        }


def kernels(arch: str, ttsem: str | None) -> Iterator[bool]:
    options = ("--backend=rocm", "--emulate=always", f"--arch={arch}", "--strict")
    emulator = Runner("the emulator", [*TOOL, "test.run", *options])
    pytest = [sys.executable, "-m", "pytest"]
    # Each rival, and how many times its speed ours should be.
    targets = [(Runner("the interpreter", pytest, {"TRITON_INTERPRET": "1"}), 10)]
    if ttsem:
        targets.append((Runner("ttsem", [ttsem, "-m", "ttsem.sanitize", "pytest"]), 1))
    else:
        print("ttsem is left out: this Python lacks it, and --ttsem names no other.")
    ours, *others = medians([emulator, *(runner for runner, _ in targets)])
    for (runner, target), theirs in zip(targets, others, strict=True):
        for kernel, timing in ours.items():
            costs = Cost(timing.whole, 0), Cost(theirs[kernel].whole, 0)
            yield compare(f"{kernel}, against {runner.name}", *costs, target)
            firsts = f"{timing.first:7.2f} s against {theirs[kernel].first:7.2f} s"
            print(f"{'    compiling, and one program':56} {firsts}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arch", default="gfx942")
    parser.add_argument("--cores", type=int, default=2, help="that each side may use")
    installed = sys.executable if importlib.util.find_spec("ttsem") else None
    parser.add_argument("--ttsem", metavar="PYTHON", default=installed, help="one that has ttsem")
    given = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: given.cores])
    sys.exit(0 if all([*kernels(given.arch, given.ttsem)]) else 1)
