"""What the hook adds to a push of this repository, with real pushes to a local remote."""

from __future__ import annotations

import json
import sys
import tempfile
from pathlib import Path

from measure import REPOSITORY, TOOL, Cost, compare, import_torch, measure, median, middle

GIT = ("git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@localhost")
KERNEL = "csrc/new_histogram.cu"


def main(scratch: Path) -> bool:
    clone, env = scratch / "clone", {"CCACHE_DISABLE": 1}
    measure([*GIT, "clone", "--bare", REPOSITORY, "remote"], scratch)
    measure([*GIT, "clone", "remote", clone], scratch)
    measure([*TOOL, "hooks.install", "--backend=rocm"], clone)

    def edit(name: str) -> None:
        with (clone / name).open("a") as file:
            file.write("// edited\n")

    def push(name: str) -> Cost:
        edit(name)
        measure([*GIT, "commit", "-am", "edit"], clone)
        return measure([*GIT, "push"], clone, env)

    def compile_and_link() -> Cost:
        edit(KERNEL)
        report = scratch / "report.json"
        build = ["build.full", "--backend=rocm", "--no-verify", "--verbose", "--report", report]
        measure([*TOOL, *build], clone, env)
        checks = json.loads(report.read_text())["checks"]
        # With --verbose, each step that ran has a line that starts with its seconds.
        steps = next(check["details"] for check in checks if check["artifacts"])
        return Cost(sum(float(line.split()[0]) for line in steps), 0)

    def allowance() -> Cost:
        return Cost(import_torch(runs=1).seconds + compile_and_link().seconds, 0)

    # In turns, since a shared machine's speed drifts. The first turn builds everything.
    _, *turns = ((push(KERNEL), allowance()) for _ in range(10))
    pushed, allowed = map(middle, zip(*turns, strict=True))
    no_source = median(lambda: push("README.md"))
    results = [
        compare("push of no source / import torch", no_source, import_torch(), 1),
        compare("push of one kernel / import torch + its compile and link", pushed, allowed, 1),
    ]
    return all(results)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(0 if main(Path(folder)) else 1)
