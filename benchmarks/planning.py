"""Planning 2,000 sources against 200: the copy, hipify, flags and the Ninja file, but no compile."""

from __future__ import annotations

import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

from kernelwright.backends import ROCM
from kernelwright.builder import ninja_file
from kernelwright.builder.plan import prepare_build
from kernelwright.settings import Settings
from kernelwright.workflow.run import Run
from kernelwright.workflow.targets import target_for

SOURCE = '#include "{n}.h"\n#include "shared.h"\n__global__ void k{n}() {{}}\n'
SOURCE += "void f{n}() {{ k{n}<<<1, 1>>>(); }}\n"
# Linear growth is 10; quadratic would be 100.
MOST_GROWTH = 13


def plan_cost(root: Path, count: int) -> tuple[float, int]:
    for n in range(count):
        folder = root / "csrc" / f"part{n % 20}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{n}.cu").write_text(SOURCE.format(n=n))
        (folder / f"{n}.h").write_text("#include <cuda_runtime.h>\n")
    (root / "csrc/shared.h").touch()
    run = Run(Settings(root), output=root / "build")
    target = target_for(run, ROCM)
    tracemalloc.start()
    started = time.perf_counter()
    with prepare_build(run.read_project(ROCM).extensions[0], target, run.build_options) as plan:
        steps = [*plan.compiles, plan.link_step()]
        ninja_file.write_ninja_file(plan, steps, steps)
        ninja_file.write_compile_commands(plan)
    cost = time.perf_counter() - started, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return cost


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        _, small, large = (plan_cost(Path(scratch, str(count)), count) for count in (1, 200, 2000))
    for count, (seconds, memory) in ((200, small), (2000, large)):
        print(f"{count:5} sources: {seconds:5.1f} s, {memory / 1e6:5.1f} MB")
    growth = large[0] / small[0], large[1] / small[1]
    print("growth: {:.1f}x in time, {:.1f}x in memory".format(*growth))
    sys.exit(max(growth) > MOST_GROWTH)
