"""A Triton kernel with more warps than a block of an AMD GPU can have.

## What it does
Finds a `num_warps` over 16 for a target with 64 lanes. It fails where a launch has no other value,
or no configuration of an autotuned kernel has; it warns where the value is one of several.
Autotuning passes over a `triton.Config` that is too large, so one beside smaller ones is fine.

## Why is this bad?
A block has at most 1,024 threads, and 32 warps of 64 lanes are 2,048. The launch raises
`OutOfResources`.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from kernelwright.base.checks import Code
from kernelwright.machine.git import Git
from kernelwright.port.model import Problem
from kernelwright.port.scan import Scanned, Subject
from kernelwright.port.triton.conditions import Reach, asks_for_vendor, reach_within
from kernelwright.port.triton.sources import TritonSources, is_config, launches
from kernelwright.port.triton.values import argument, bindings, sources_of, whole_number
from kernelwright.project.python_file import PythonFile, last_name

EXAMPLES = [("kernel[grid](x, n, BLOCK=32768, num_warps=32)", None)]
_MOST_THREADS = 1024


def find(subject: Subject, scanned: Scanned, git: Git) -> Iterator[Problem]:
    sources, lanes = subject.triton, subject.platform.most_lanes
    most = _MOST_THREADS // lanes
    fix = f"Use at most {most} on ROCm, as in `{most} if torch.version.hip else {2 * most}`."
    for file in sources.files_with(r"(?s)num_warps.*\b(32|64)\b|\b(32|64)\b.*num_warps"):
        worst: dict[ast.AST, Reach] = {}
        for number, reach in _too_many(sources, file, most):
            worst[number] = max(reach, worst.get(number, reach))
        for number, reach in worst.items():
            warps = whole_number(number) or 0
            cause = (
                f"num_warps={warps} makes blocks of {warps * lanes:,} threads where a warp has "
                f"{lanes} lanes, and the limit is {_MOST_THREADS:,}."
            )
            yield from sources.problems(file, number, reach, Code.LAUNCH_FAILED, cause, fix)


def _too_many(
    sources: TritonSources, file: PythonFile, most: int
) -> Iterator[tuple[ast.AST, Reach]]:
    def large(values: list[ast.AST]) -> list[ast.AST]:
        return [each for each in values if (whole_number(each) or 0) > most]

    for launch in launches(file):
        values = _values(file, argument(launch, "num_warps"))
        for number in large(values):
            limit = Reach.ALWAYS if large(values) == values else Reach.MAYBE
            yield number, min(limit, reach_within(file, number), sources.reach(file, launch))
    for call in (each for each in file.every(ast.Call) if last_name(each.func) == "autotune"):
        values = [v for config in _configs(file, call) for v in _values_of_config(file, config)]
        for number in values if large(values) == values else ():
            yield number, min(reach_within(file, number), sources.reach(file, call))
    # Many projects work it out in a helper, for a launch in another file.
    for returned in (each.value for each in file.every(ast.Return) if each.value):
        for name in getattr(returned, "elts", [returned]):
            for number in large(_values(file, name)) if last_name(name) == "num_warps" else ():
                yield number, min(Reach.MAYBE, sources.reach(file, number))


def _configs(file: PythonFile, autotune: ast.Call) -> Iterator[ast.AST]:
    given = argument(autotune, "configs", 0)
    for each in sources_of(file, given) if given else ():
        # A list in a variable may have grown since.
        if isinstance(each, ast.List) and each is given:
            yield from each.elts
        else:
            yield each.elt if isinstance(each, ast.ListComp) and each is given else each


def _values_of_config(file: PythonFile, config: ast.AST) -> list[ast.AST]:
    """Where its warps are not known, the configuration itself."""
    if isinstance(config, ast.Call) and is_config(file, config):
        return _values(file, argument(config, "num_warps", 1)) or [config]
    return [config]


def _values(file: PythonFile, node: ast.expr | None) -> list[ast.AST]:
    """Those that ROCm may get. None if a later line corrects the variable for some vendor."""
    if node is None:
        return []
    later = bindings(file, node) if isinstance(node, ast.Name) else []
    for binding in sorted(later, key=lambda each: each.target.lineno)[1:]:
        tests = [getattr(each, "test", None) for each in file.lineage(binding.target)]
        statement = file.parents[binding.target]
        if any(asks_for_vendor(file, each) for each in (statement, *tests) if each):
            return []
    return [each for each in sources_of(file, node) if reach_within(file, each)]
