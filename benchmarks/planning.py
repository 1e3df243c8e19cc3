"""Planning a large project on the cpu backend: 2,000 sources that each reach 200 of 20,000 headers.

Cold is the time from the command's start to its first compile. The same shape at a tenth of the size
shows how the cost grows.
"""

from __future__ import annotations

import random
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measure import TOOL, measure, median

# A source includes 20 headers, and each of those 9 more.
GROUPS_PER_SOURCE, GROUP = 20, 10
# The headers hold only directives, and each source names one of torch's large headers. So the search
# for lines to precompile goes through every header. The `#if 0` keeps the compiles themselves short.
ENDING = "#if 0\n#include <torch/extension.h>\n#endif\nint f{n}() {{ return {n}; }}\n"
MAX_COLD, MAX_UNCHANGED = 10.0, 3.0
# Linear growth is 10; quadratic would be 100.
MAX_GROWTH = 13


def write_project(root: Path, count: int) -> None:
    def include(header: int) -> str:
        return f'#include "part{header // 200}/h{header}.h"\n'

    for header in range(10 * count):
        path = root / f"csrc/part{header // 200}/h{header}.h"
        path.parent.mkdir(parents=True, exist_ok=True)
        members = () if header % GROUP else range(header + 1, header + GROUP)
        path.write_text(f"#pragma once\n{''.join(map(include, members))}#define H{header} 1\n")
    chance, leaders = random.Random(0), range(0, 10 * count, GROUP)
    for n in range(count):
        chosen = chance.sample(leaders, GROUPS_PER_SOURCE)
        (root / f"csrc/s{n}.cpp").write_text("".join(map(include, chosen)) + ENDING.format(n=n))


def times(root: Path, count: int) -> tuple[float, float]:
    """The seconds until the first compile, and those of a build with nothing to do."""
    write_project(root, count)
    build, env = [*TOOL, "build.full", "--backend=cpu", "--no-verify"], {"CCACHE_DISABLE": 1}
    with ThreadPoolExecutor(1) as pool:
        started, first = time.perf_counter(), pool.submit(measure, build, root, env)
        while not (first.done() or any(root.glob("build/kernelwright/*/events.jsonl"))):
            time.sleep(0.02)
        cold = time.perf_counter() - started
        first.result()
    return cold, median(lambda: measure(build, root, env), 3).seconds


def main() -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        small, large = (times(Path(scratch, f"of_{count}"), count) for count in (200, 2000))
    results = []
    cases = (("cold", MAX_COLD), ("nothing changed", MAX_UNCHANGED))
    for (case, most), tenth, whole in zip(cases, small, large, strict=True):
        results.append(whole <= most and whole / tenth <= MAX_GROWTH)
        print(
            f"{case:16} {whole:5.1f} s, target {most:g} s; {whole / tenth:.1f}x the {tenth:.1f} s "
            f"of a tenth, target {MAX_GROWTH}x: {'met' if results[-1] else 'MISSED'}"
        )
    return all(results)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
