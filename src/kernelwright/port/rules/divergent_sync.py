"""Threads that wait for each other from different arms of a branch.

## What it does
Finds the same shuffle, vote or barrier in two arms of a branch that splits a wavefront.

## Why is this bad?
NVIDIA's GPUs schedule each thread on its own. A wavefront runs one arm to its end and then the
other, so each call misses the other arm's lanes.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise

from kernelwright.base.checks import Code
from kernelwright.base.graphs import grouped
from kernelwright.port.code.control_flow import Arm, arms_around, counter_of
from kernelwright.port.code.program import Program
from kernelwright.port.code.syntax import ancestors, is_within, kind, part, text, without_brackets
from kernelwright.port.lanes.analysis import lanes_of
from kernelwright.port.lanes.sync_points import BARRIER, SyncPoint, sync_points_by_function
from kernelwright.port.model import Problem

_START = (
    "__global__ void k(int* x, int n) { int v = x[threadIdx.x], lane = threadIdx.x % warpSize;\n"
)
_SWAP = "__shfl_xor_sync(~0ull, v, 16)"
_HELPER = f"__device__ int swap(int v) {{ return {_SWAP}; }}\n"

LEFT = (
    f"{_START}for (int i = 0; i < 2; i++) if (i == lane % 2) *x = {_SWAP}; }}",
    f"{_START}if (lane < 16) *x = {_SWAP}; else x[1] = {_SWAP}; }}",
    f"{_START}*x = v > 0 ? {_SWAP} : -{_SWAP}; }}",
    f"{_START}if (lane & 1) {{ *x = {_SWAP}; return; }} x[1] = {_SWAP}; }}",
    f"{_START}if (lane < 8) *x = {_SWAP}; if (lane >= 8) x[1] = {_SWAP}; }}",
    f"{_START}switch (v) {{ case 0: *x = {_SWAP}; break; default: x[1] = {_SWAP}; }} }}",
    f"{_HELPER}{_START}if (lane == 0) *x = swap(v); else x[1] = swap(-v); }}",
    f"__device__ int f(int v, bool b) {{ return b ? {_SWAP} : -{_SWAP}; }}\n{_START}*x = f(v, lane < 3); }}",
    "__global__ void k(int* x) {\n"
    "if (threadIdx.x < 32) { *x = 1; __syncthreads(); } else { __syncthreads(); x[1] = *x; } }",
)
FINE = (
    f"{_START}for (int i = warpSize / 2; i; i /= 2) v += __shfl_xor_sync(~0ull, v, i);\n"
    f"if (v) *x = {_SWAP}; else x[1] = {_SWAP}; }}",
    f"{_START}if (n > 0) *x = {_SWAP}; else x[1] = {_SWAP}; }}",
    f"{_START}if (threadIdx.x / warpSize == 1) *x = {_SWAP}; else x[1] = {_SWAP}; }}",
    f"{_START}v = __shfl_sync(~0ull, v, 0); if (v) *x = {_SWAP}; else x[1] = {_SWAP}; }}",
    f"{_START}if (lane < 16) *x = __shfl_xor_sync(~0ull, v, 8); else *x = -__shfl_xor_sync(~0ull, v, 8); }}",
    f"{_START}auto m = __ballot_sync(~0ull, v); *x = v ? __any_sync(m, n) : __any_sync(~m, n); }}",
    f"__device__ int f(int v, bool b) {{ return b ? {_SWAP} : -{_SWAP}; }}\n{_START}*x = f(v, n); }}",
    "__global__ void k(int* x) {\n"
    "if (threadIdx.x / 32 < 2) { *x = 1; __syncthreads(); } else { __syncthreads(); x[1] = *x; } }",
)


def find(program: Program) -> Iterator[Problem]:
    lanes = program.platform.most_lanes
    uniformity = lanes_of(program).uniformity
    for points in sync_points_by_function(program).values():
        seen = set()
        for point, arm in (*_in_different_arms(points), *_in_different_iterations(points)):
            diverges = uniformity.span(point.file, arm.condition) < min(point.sync.span, lanes)
            if diverges and arm.branch not in seen:
                seen.add(arm.branch)
                yield _problem(point)


def _in_different_arms(points: Sequence[SyncPoint]) -> Iterator[tuple[SyncPoint, Arm]]:
    """Each sync point, with an arm around it whose other threads reach an equal one."""
    for equal in grouped(((p.sync.operation, p.sync.mask), p) for p in points).values():
        # The last sync point of an arm stands for it, and has the next one just after it.
        for point, following in pairwise(equal):
            for arm in arms_around(point.node):
                if not is_within(following.node, arm.body) and _takes_the_others(arm, following):
                    yield point, arm


def _in_different_iterations(points: Sequence[SyncPoint]) -> Iterator[tuple[SyncPoint, Arm]]:
    """Each sync point under `if (turn == mine)`, to which threads come in different iterations."""
    for point in points:
        for arm in arms_around(point.node):
            counters = {name for name, _ in map(counter_of, ancestors(arm.branch)) if name}
            sides = (text(part(arm.condition, side)) for side in ("left", "right"))
            if kind(part(arm.condition, "operator")) == "==" and not counters.isdisjoint(sides):
                yield point, arm


def _takes_the_others(arm: Arm, point: SyncPoint) -> bool:
    """Whether only the threads that skip this arm come to that later sync point."""
    if is_within(point.node, arm.branch):
        return True
    if arm.ends_in_a_jump and arm.branch.type == "if_statement":
        return is_within(point.node, arm.branch.parent)
    siblings = (each for each in arms_around(point.node) if each.branch.parent == arm.branch.parent)
    return any(
        _tested(e) == _tested(arm) and text(e.condition) != text(arm.condition) for e in siblings
    )


def _tested(arm: Arm) -> str:
    """`lane`, of both `lane < 8` and `!lane`."""
    node = arm.condition and without_brackets(arm.condition)
    while (
        node and (inner := part(node, "left") or part(node, "argument")) and part(node, "operator")
    ):
        node = without_brackets(inner)
    return text(node)


def _problem(point: SyncPoint) -> Problem:
    if point.sync.operation == BARRIER:
        cause = "Threads of one wavefront may reach different barriers, and it then passes both."
        fix = "Have all threads call one barrier, outside the branch."
    else:
        cause = (
            "Lanes in different arms of a branch wait for each other here. A wavefront runs the arms "
            "in turn, so each misses the other's lanes."
        )
        fix = "Choose the operands in the branch, and make one call after it. No edit can keep this as it is."
    return point.file.problem(point.node, Code.WARP_DIVERGENCE, cause, fix)
