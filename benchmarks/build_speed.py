"""Build times and peak memory against torch's loader, on the same cores and with as many jobs.

The CUDA cases need a CUDA torch: that of `nox -s cuda`, or the one named by --cuda-python.
"""

from __future__ import annotations

import argparse
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from fixture import write_fixture
from kernelwright.machine.system import default_jobs
from measure import REPOSITORY, TOOL, Cost, compare, measure, median, toolchain_variables

BASELINE = Path(__file__).with_name("baseline.py").absolute()
MOST_MEMORY = 1.5


def judge(case: str, ours: Cost, baseline: Cost, target: float) -> bool:
    fast_enough = compare(case, ours, baseline, target)
    print(
        f"{'  peak memory':56} {ours.memory / 1e9:6.2f} GB against {baseline.memory / 1e9:6.2f} GB",
        flush=True,
    )
    return fast_enough and ours.memory <= MOST_MEMORY * baseline.memory


def edit(path: Path) -> None:
    with path.open("a") as file:
        file.write(f"int edit_{path.stem}_{os.urandom(4).hex()};\n")


def rocm_cases(scratch: Path, common: dict[str, object]) -> Iterator[bool]:
    toolchain = toolchain_variables()
    env = {
        **common,
        "ROCM_PATH": toolchain["ROCM_PATH"],
        "KERNELWRIGHT_CACHE_DIR": scratch / "cache",
    }

    def build(project: Path, **more: object) -> Cost:
        return measure(
            [*TOOL, "build.full", "--backend=rocm", "--arch=gfx942"], project, env | more
        )

    def build_after_edit(name: str) -> Cost:
        edit(first / "csrc" / name)
        return build(first)

    first, theirs = write_fixture(scratch / "first"), write_fixture(scratch / "theirs")
    cold = build(first)
    (overlay,) = (scratch / "cache").glob("*/overlays/*/include")
    measure([sys.executable, BASELINE, "rocm", overlay], theirs, toolchain | common)
    ninja = ["ninja", "-C", "baseline", "-j", common["MAX_JOBS"]]
    cold_baseline = measure(ninja, theirs, toolchain)
    yield judge("ROCm, every cache empty", cold, cold_baseline, 2)

    clones = (write_fixture(scratch / f"clone{number}") for number in range(3))
    yield judge(
        "ROCm, fresh clone, warm ccache", median(lambda: build(next(clones)), 3), cold_baseline, 20
    )

    edit(theirs / "csrc/relu.hip")
    edited = median(lambda: build_after_edit("relu.cu"), 5)
    yield judge("ROCm, one kernel file edited", edited, measure(ninja, theirs, toolchain), 6)

    # A lone host file gets its precompiled header the second time that it is compiled.
    build_after_edit("binding.cpp")
    other = build(write_fixture(scratch / "other", "other"), CCACHE_DIR=scratch / "no-objects")
    yield judge("ROCm, new project, headers already precompiled", other, cold_baseline, 4)


def cuda_cases(scratch: Path, common: dict[str, object], python: Path) -> Iterator[bool]:
    env = {**common, "TORCH_CUDA_ARCH_LIST": "8.0", "KERNELWRIGHT_CACHE_DIR": scratch / "cache"}
    # torch guesses wrongly where the nvcc on PATH is a script.
    env["CUDA_HOME"] = toolchain_variables("cuda")["CUDA_HOME"]
    build = [*TOOL, "build.full", "--backend=cuda", "--python", python]
    load = [python, BASELINE, "load"]
    first, theirs = write_fixture(scratch / "first"), write_fixture(scratch / "theirs")
    cold, cold_baseline = measure(build, first, env), measure(load, theirs, env)
    yield judge("CUDA, every cache empty", cold, cold_baseline, 1)

    unchanged = median(lambda: measure([*build, "--no-verify"], first, env))
    yield judge(
        "CUDA, nothing changed, --no-verify",
        unchanged,
        median(lambda: measure(load, theirs, env)),
        3,
    )

    clones = (write_fixture(scratch / f"clone{number}") for number in range(3))
    warm = median(lambda: measure(build, next(clones), env), 3)
    yield judge("CUDA, fresh clone, warm ccache", warm, cold_baseline, 20)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cuda-python", type=Path, default=REPOSITORY / ".nox/cuda/bin/python")
    cuda_python = parser.parse_args().cuda_python.absolute()
    if not shutil.which("ccache"):
        parser.error("ccache is not installed")
    for name in [name for name in os.environ if name.startswith(("CCACHE_", "KERNELWRIGHT_BUILD"))]:
        del os.environ[name]
    # torch would otherwise use ccache too, and the baseline would not be cold.
    common: dict[str, object] = {"MAX_JOBS": default_jobs(), "TORCH_NO_COMPILER_WRAPPER": 1}
    results: list[bool] = []
    with tempfile.TemporaryDirectory() as scratch:
        results += rocm_cases(Path(scratch, "rocm"), common)
        if cuda_python.exists():
            results += cuda_cases(Path(scratch, "cuda"), common, cuda_python)
        else:
            print(f"The CUDA cases were not run: there is no {cuda_python}.")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
