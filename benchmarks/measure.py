"""Times commands, and compares the times with targets."""

from __future__ import annotations

import os
import select
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from kernelwright.machine.system import default_jobs

REPOSITORY = Path(__file__).resolve().parent.parent
TOOL = (sys.executable, "-m", "kernelwright")
MAX_MEMORY = 1.5


@dataclass(frozen=True)
class Cost:
    seconds: float
    # The most that the whole process tree held at once.
    memory: int


def measure(argv: Sequence[object], cwd: Path, env: Mapping[str, object] | None = None) -> Cost:
    variables = {**os.environ, **{name: str(value) for name, value in (env or {}).items()}}
    with tempfile.TemporaryFile() as output:
        started, peak = time.perf_counter(), 0
        child = psutil.Popen(
            list(map(str, argv)), cwd=cwd, env=variables, stdout=output, stderr=output
        )
        handle = os.pidfd_open(child.pid)
        while not select.select([handle], [], [], 0.2)[0]:
            peak = max(peak, _tree_memory(child))
        seconds = time.perf_counter() - started
        os.close(handle)
        if child.wait():
            output.seek(0)
            sys.exit(f"{argv} failed:\n{output.read().decode(errors='replace')[-4000:]}")
    return Cost(seconds, peak)


def median(once: Callable[[], Cost], runs: int = 7) -> Cost:
    return middle([once() for _ in range(runs)])


def middle(costs: Sequence[Cost]) -> Cost:
    return Cost(statistics.median(c.seconds for c in costs), max(c.memory for c in costs))


def import_torch(runs: int = 7) -> Cost:
    return median(lambda: measure([sys.executable, "-c", "import torch"], REPOSITORY), runs)


def compare(case: str, ours: Cost, baseline: Cost, target: float) -> bool:
    """Print one row, and say whether ours is at least `target` times as fast."""
    ratio = baseline.seconds / ours.seconds
    print(
        f"{case:56} {ours.seconds:7.2f} s against {baseline.seconds:7.2f} s: "
        f"{ratio:5.1f}x, target {target:g}x, {'met' if ratio >= target else 'MISSED'}",
        flush=True,
    )
    return ratio >= target


def judge(case: str, ours: Cost, baseline: Cost, target: float) -> bool:
    """Like `compare`, and also hold our peak memory to the baseline's."""
    fast_enough = compare(case, ours, baseline, target)
    print(
        f"{'    peak memory':56} {ours.memory / 1e9:6.2f} GB against {baseline.memory / 1e9:6.2f} GB",
        flush=True,
    )
    return fast_enough and ours.memory <= MAX_MEMORY * baseline.memory


def build_variables() -> dict[str, object]:
    """The variables that give both sides as many jobs. Drops those that would move a cache."""
    if not shutil.which("ccache"):
        sys.exit("ccache is not installed.")
    for name in [name for name in os.environ if name.startswith(("CCACHE_", "KERNELWRIGHT_BUILD"))]:
        del os.environ[name]
    # An installed package has its bytecode, so a checkout must be allowed to write it.
    return {"MAX_JOBS": default_jobs(), "PYTHONDONTWRITEBYTECODE": ""}


def toolchain_variables(backend: str = "rocm") -> dict[str, str]:
    shell = f'eval "$({shlex.join(TOOL)} env.exports --backend {backend})" && env -0'
    listed = subprocess.run(["sh", "-c", shell], capture_output=True, text=True, check=True).stdout
    return dict(entry.partition("=")[::2] for entry in listed.split("\0") if entry)


def _tree_memory(top: psutil.Process) -> int:
    total = 0
    with suppress(psutil.Error):
        for process in (top, *top.children(recursive=True)):
            with suppress(psutil.Error):
                total += process.memory_info().rss
    return total
