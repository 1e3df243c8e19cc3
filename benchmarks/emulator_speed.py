"""The emulator: against scalar C++, on a second core, its memory, and what it adds to a build."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

from kernelwright.emulator.build import HostBuild
from kernelwright.emulator.run_folder import run_folder
from kernelwright.emulator.runtime import Runtime, prepare_runtime
from kernelwright.toolchain.host import find_host
from kernelwright.toolchain.rocm import choose
from measure import REPOSITORY, TOOL, measure, median, toolchain_variables

# Each kernel, and how many times the plain loop's time it may take.
KERNELS = {"polynomial": 5, "hash": 5, "silu": 5, "add": 20}
TURNS = 7


@dataclass(frozen=True)
class Timing:
    emulated: float
    plain: float
    array_bytes: float


def report(case: str, value: float, target: float, *, at_least: bool = False) -> bool:
    is_met = value >= target if at_least else value <= target
    bound = f"{'at least' if at_least else 'at most'} {target:g}"
    print(f"{case:56} {value:6.1f}, target {bound}, {'met' if is_met else 'MISSED'}", flush=True)
    return is_met


def time_kernel(program: Path, name: str, runtime: Runtime, cores: int) -> Timing:
    with run_folder(runtime, "gfx942", threads=cores) as folder:
        env = folder.environment(os.environ)
        printed = subprocess.check_output([program, name], env=env, timeout=600)
        if faults := folder.records().faults:
            sys.exit(f"{name} got a finding: {faults[0].message}")
    return Timing(*map(float, printed.split()))


def best(timings: Sequence[Timing]) -> Timing:
    return Timing(*map(min, zip(*map(astuple, timings), strict=True)))


def kernels(scratch: Path) -> Iterator[bool]:
    toolchain, program = choose(None, None, None), scratch / "kernels"
    scalar = ["-O3", "-Xarch_host", "-march=native", "-fno-vectorize", "-fno-slp-vectorize"]
    source = Path(__file__).with_suffix(".hip")
    words = ["-w", "--offload-arch=gfx942", "-Wl,--allow-shlib-undefined", source, "-o", program]
    measure([toolchain.compiler, *scalar, *words], scratch, toolchain.env)
    runtime = prepare_runtime(toolchain, HostBuild(find_host(60), jobs=2, limit=900))
    for name, target in KERNELS.items():
        # In turns, since a shared machine's cores can run at half speed for seconds on end.
        turns = [
            [time_kernel(program, name, runtime, cores) for cores in (1, 2)] for _ in range(TURNS)
        ]
        one, two = map(best, zip(*turns, strict=True))
        yield report(f"{name}: time on one core / plain loop", one.emulated / one.plain, target)
        gain = one.emulated / two.emulated
        yield report(f"{name}: speed on two cores / on one", gain, 1.7, at_least=True)
    with run_folder(runtime, "gfx942") as folder:
        memory = measure([program, "memory"], scratch, folder.environment({})).memory
    yield report("add: memory / its arrays", memory / one.array_bytes, 4)


def builds(scratch: Path) -> Iterator[bool]:
    cold = {
        "ROCM_PATH": toolchain_variables()["ROCM_PATH"],
        "KERNELWRIGHT_BUILD_DIR": scratch / "build",
        "KERNELWRIGHT_CACHE_DIR": scratch / "cache",
    }

    def build(emulate: str, runs: int) -> float:
        command = [*TOOL, "build.full", "--backend=rocm", f"--emulate={emulate}"]
        return median(lambda: measure(command, REPOSITORY, cold), runs).seconds

    build("never", 1)
    first, again, without = build("always", 1), build("always", 3), build("never", 3)
    yield report("seconds that the first use adds", first - again, 90)
    yield report("seconds that emulating adds to build.full", again - without, 15)


if __name__ == "__main__":
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(0 if all([*kernels(Path(folder)), *builds(Path(folder))]) else 1)
