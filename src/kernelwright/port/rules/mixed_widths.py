"""A kernel that counts 32 lanes in one place and 64 in another.

## What it does
In an extension that is written for 64 lanes, follows each kernel's calls and names both places.

## Why is this bad?
It compiles, and then misses half of a wavefront's lanes or counts them twice.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence

from tree_sitter import Node

from kernelwright.base.checks import Code
from kernelwright.port.code.call_graph import CallGraph
from kernelwright.port.code.file import File, Function
from kernelwright.port.code.program import Program
from kernelwright.port.code.syntax import arguments, call_of, text
from kernelwright.port.lanes.analysis import LaneScope, lanes_of
from kernelwright.port.lanes.calls import PREFIX_FOR_32, WarpCall
from kernelwright.port.lanes.libraries import cub_classes
from kernelwright.port.lanes.reductions import reductions_over_32
from kernelwright.port.lanes.thread_index import names_wave_size, thread_index_splits
from kernelwright.port.lanes.wave64 import AMD_LANE_NAMES, TORCH_SHUFFLES
from kernelwright.port.model import Problem

_SUM = (
    "__device__ int sum(int v) {{\n"
    "for (int i = {}; i; i /= 2) v += __shfl_down_sync(~0ull, v, i); return v; }}\n"
    "__global__ void k(int* x) {{ int v = sum(*x); if (threadIdx.x % {} == 0) atomicAdd(x, v); }}"
)

LEFT = (
    "__global__ void k(float* x) { x[threadIdx.x >> 5] = __shfl_sync(~0ull, *x, 0); }",
    "__global__ void k(int* x) { x[threadIdx.x / 32] = __any_sync(~0ull, *x); }",
    _SUM.format("warpSize / 2", 32),
    _SUM.format(16, "warpSize"),
)
FINE = (
    _SUM.format("warpSize / 2", "warpSize"),
    _SUM.format(16, 32),
    _SUM.format("warpSize / 2", "warpSize")
    + "\n__global__ void j(int* x) { x[threadIdx.x / 32] = 0; }",
    "__global__ void k(float* x) { x[threadIdx.x & 31] = __shfl_sync(~0ull, *x, 0, 32); }",
)

_Mark = tuple[File, int]


def find(program: Program) -> Iterator[Problem]:
    for scope in lanes_of(program).scopes if program.platform.has_64_lanes else ():
        if scope.wave64:
            yield from _in_scope(program, scope)


def _in_scope(program: Program, scope: LaneScope) -> Iterator[Problem]:
    lanes, files = lanes_of(program), [file for file in program.files if file in scope.files]
    calls = [call for call in lanes.calls if call.file in scope.files]

    def marked(nodes: Iterable[tuple[File, Node]]) -> list[_Mark]:
        return [(file, node.start_byte) for file, node in nodes if file in scope.files]

    reductions = list(reductions_over_32(program, calls))
    wide = [*_wide_operations(program, calls, reductions), *marked(_torch_operations(program))]
    wide += (
        (each.file, each.start)
        for each in cub_classes(program)
        if each.edits and each.file in scope.files
    )
    splits = marked(thread_index_splits(program, files, 32))
    ported = marked(program.mentions(f"{PREFIX_FOR_32}(?!syncwarp).*"))
    # Code that asks the hardware for its lanes has a layout of its own, as for matrix instructions.
    for_amd = marked(program.mentions(AMD_LANE_NAMES))
    by_design = _finder(lanes.graph, for_amd)
    by_32 = _finder(lanes.graph, [*splits, *ported])
    for mark in _first_in_each_function(wide).values():
        if (other := by_32(mark)) and not by_design(mark):
            cause = "This spans 64 lanes, in a kernel that also counts warps of 32."
            yield _problem(
                mark, other, cause, "counts 32. Give this the width 32, or use `warpSize` there"
            )

    by_64 = _finder(lanes.graph, marked(thread_index_splits(program, files, 64)))
    knows_both = _finder(lanes.graph, [*wide, *splits, *for_amd])
    narrow = [*marked((first.file, first.name_node) for first, *_ in reductions), *ported]
    for mark in _first_in_each_function(narrow).values():
        if (other := by_64(mark)) and not knows_both(mark):
            cause = "This covers 32 lanes, in a kernel that counts warps of 64."
            yield _problem(
                mark, other, cause, "counts 64. Cover all of `warpSize` here, or use 32 there"
            )


def _problem(mark: _Mark, other: _Mark, cause: str, advice: str) -> Problem:
    there = f"{other[0].label}:{other[0].line_of(other[1])}"
    return mark[0].problem(mark[1], Code.WAVE_WIDTH, cause, f"{there} {advice}.")


def _wide_operations(
    program: Program, calls: Sequence[WarpCall], reductions: Sequence[Sequence[WarpCall]]
) -> Iterator[_Mark]:
    """Those in which one half of a wavefront affects the other. Other rules find those with a short mask."""
    within_32 = {call.node for reduction in reductions for call in reduction}
    for call in calls:
        if call.is_ported or call.node in within_32 or call.mask_size == 4 or call.has_half_mask:
            continue
        if _is_wide(program, call):
            yield call.file, call.name_node.start_byte


def _is_wide(program: Program, call: WarpCall) -> bool:
    if not call.is_shuffle:
        return call.operation not in ("syncwarp", "activemask") and not call.gives_narrowed_mask
    if call.width:
        is_64 = program.value(call.file, call.width) == 64
        return is_64 or names_wave_size(program, call.file, call.width)
    step = program.value(call.file, call.lane)
    return call.operation == "shfl" or step is None or step >= 32


def _torch_operations(program: Program) -> Iterator[tuple[File, Node]]:
    for file, name in program.uses(f"{TORCH_SHUFFLES}|WARP_BALLOT|WarpReduce(Sum|Max)"):
        if not text(name).startswith("WARP_SHFL") or len(arguments(call_of(name))) == 2:
            yield file, name


def _first_in_each_function(marks: Iterable[_Mark]) -> dict[Function, _Mark]:
    last_to_first = sorted(marks, key=lambda mark: -mark[1])
    return {file.function_at(start): (file, start) for file, start in last_to_first}


def _finder(graph: CallGraph, marks: Iterable[_Mark]) -> Callable[[_Mark], _Mark | None]:
    """A function that, given a place, finds one of these marks in a kernel that also reaches it."""
    own = _first_in_each_function(marks)
    reaching = graph.above((file, function) for function, (file, _) in own.items())

    def in_the_same_kernel(place: _Mark) -> _Mark | None:
        file, start = place
        callers = graph.above([(file, file.function_at(start))]) if reaching else {}
        return next((own[reaching[each]] for each in callers if each in reaching), None)

    return in_the_same_kernel
