"""Build times and peak memory for gfx942, against torch's commands on the same cores.

Give it the folders of projects that build for ROCm. With none it takes the fixture. It works on
copies, and also checks that each object has the same code as the baseline's.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import statistics
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import baseline
from fixture import write_fixture
from measure import (
    MAX_MEMORY,
    TOOL,
    Cost,
    build_variables,
    judge,
    measure,
    median,
    toolchain_variables,
)

COLD = "every cache empty"
AFTER_FIXTURE = "new project, after the fixture"
FIRST_EDIT = "a kernel file edited for the first time"
LATER_EDIT = "that file edited again"
WARM = "fresh clone, warm ccache; the baseline has none"
PRECOMPILED = "new project, after --precompile"
CLANG_PRECOMPILED = "the same, with clang for host files"
TARGETS = {
    COLD: 1,
    AFTER_FIXTURE: 3,
    FIRST_EDIT: 3,
    LATER_EDIT: 3,
    WARM: 20,
    PRECOMPILED: 3,
    CLANG_PRECOMPILED: 3,
}


@dataclass(frozen=True)
class Machine:
    """A cache of the tool's, and the variables of the builds that use it."""

    cache: Path
    env: dict[str, object]

    def build(self, project: Path, *, with_objects: bool = True) -> Cost:
        env = {**self.env, "KERNELWRIGHT_CACHE_DIR": self.cache}
        if not with_objects:
            env["CCACHE_DIR"] = project.with_name("no-objects")
        words = ["--backend=rocm", "--arch=gfx942", "--no-verify", "--verbose"]
        return measure([*TOOL, "build.full", *words, "--report=../report.json"], project, env)

    def precompile(self, folder: Path) -> Machine:
        env = {**self.env, "KERNELWRIGHT_CACHE_DIR": self.cache}
        measure([*TOOL, "toolchain.fetch", "--precompile", "--arch=gfx942"], folder, env)
        return self

    def build_once(self, project: Path) -> Cost:
        """Build, and take from the cache the PCHs that this added."""
        before = set(self.cache.glob("*/headers/*"))
        cost = self.build(project, with_objects=False)
        for entry in set(self.cache.glob("*/headers/*")) - before:
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
        return cost


def report_of(project: Path) -> Any:
    return json.loads(project.with_name("report.json").read_text())


def show_profile(project: Path) -> None:
    for check in report_of(project)["checks"]:
        for line in check["details"]:
            print(f"      {line}", flush=True)


def cases(
    folder: Path, scratch: Path, used: dict[str, Machine], mismatches: list[str]
) -> Iterator[tuple[str, Cost, Cost, Path]]:
    """Yield each case, our cost, the baseline's, and the copy that was built.

    `used` has the machine for each case of a new project. The files whose code differs
    from the baseline's are added to `mismatches`.
    """

    def copy() -> Path:
        ignored = shutil.ignore_patterns(".git", "build")
        place = Path(tempfile.mkdtemp(dir=scratch), folder.name)
        return shutil.copytree(folder, place, ignore=ignored, symlinks=True)

    machine, first = Machine(scratch / "cache", used[AFTER_FIXTURE].env), copy()
    cold = machine.build(first)
    libraries = [Path(each["path"]) for each in report_of(first)["artifacts"]]
    extensions = [baseline.compiles_in(library.parent) for library in libraries]
    # torch builds one extension after another.
    costs = [baseline.build(compiles, machine.env) for compiles in extensions]
    plain = baseline.with_start(costs)
    compiles = [each for extension in extensions for each in extension]
    for each in compiles:
        print(f"      {baseline.seconds_of(each):5.1f} s  {each.source.name} in the baseline")
    differing = {c.source.name: found for c in compiles if (found := baseline.differences(c))}
    print(f"  of {len(compiles)} objects these differ from the baseline's: {differing or 'none'}")
    mismatches += differing
    yield COLD, cold, plain, first
    yield WARM, machine.build(clone := copy()), plain, clone
    yield from edits(machine, first, extensions)
    for case, other in used.items():
        yield case, other.build_once(new := copy()), plain, new


def used_machines(top: Path, env: dict[str, object], *, with_more: bool) -> dict[str, Machine]:
    used = {AFTER_FIXTURE: Machine(top / "cache", env)}
    used[AFTER_FIXTURE].build(write_fixture(top / "earlier", "earlier"))
    if with_more:
        with_clang = {**env, "KERNELWRIGHT_HOST_COMPILER": "clang"}
        used[PRECOMPILED] = Machine(top / "precompiled", env).precompile(top)
        used[CLANG_PRECOMPILED] = Machine(top / "clang", with_clang).precompile(top)
    return used


def edits(
    machine: Machine, project: Path, extensions: list[list[baseline.Compile]]
) -> Iterator[tuple[str, Cost, Cost, Path]]:
    """Edit the kernel file whose plain compile took the median time, of those that include torch."""
    kernels = [c for each in extensions for c in each if "hip" in c.argv and c.includes_torch]
    if not kernels:
        return
    chosen = sorted(kernels, key=baseline.seconds_of)[len(kernels) // 2]

    def build_after_edit() -> Cost:
        with chosen.source.open("a") as file:
            file.write(f"\nint edit_{os.urandom(4).hex()};\n")
        return machine.build(project)

    first = build_after_edit()
    (chosen.folder / chosen.plain).unlink()
    plain = baseline.with_start([baseline.build(baseline.compiles_in(chosen.folder), machine.env)])
    yield FIRST_EDIT, first, plain, project
    yield LATER_EDIT, median(build_after_edit, 3), plain, project


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--more", action="store_true", help="also time builds after --precompile")
    parser.add_argument("--profile", action="store_true", help="show where each file's time went")
    options = parser.parse_args()
    if absent := [folder for folder in options.folders if not folder.is_dir()]:
        parser.error(f"{absent[0]} is not a folder")
    env = build_variables()
    env = {**toolchain_variables(), **env}
    ratios: dict[str, list[float]] = defaultdict(list)
    mismatches: list[str] = []
    with tempfile.TemporaryDirectory() as top:
        used = used_machines(Path(top), env, with_more=options.more)
        for folder in options.folders or [write_fixture(Path(top, "fixture"))]:
            print(folder.resolve().name, flush=True)
            with tempfile.TemporaryDirectory() as scratch:
                found = cases(folder.resolve(), Path(scratch), used, mismatches)
                for case, ours, plain, project in found:
                    judge(f"  {case}", ours, plain, TARGETS[case])
                    ratios[case].append(plain.seconds / ours.seconds)
                    ratios["memory"].append(ours.memory / plain.memory)
                    if options.profile:
                        show_profile(project)
    return 0 if summarise(ratios) and not mismatches else 1


def summarise(ratios: dict[str, list[float]]) -> bool:
    """Print the medians. Say whether they meet their targets, with no cold build slower."""
    medians = {case: statistics.median(ratios[case]) for case in TARGETS if case in ratios}
    for case, ratio in medians.items():
        print(f"median, {case:56} {ratio:5.1f}x, target {TARGETS[case]}x")
    print(f"peak memory is at most {max(ratios['memory']):.2f} of the baseline's")
    are_met = all(ratio >= TARGETS[case] for case, ratio in medians.items())
    return are_met and min(ratios[COLD]) >= 1 and max(ratios["memory"]) <= MAX_MEMORY


if __name__ == "__main__":
    sys.exit(main())
