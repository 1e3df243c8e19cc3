"""The calls at which threads wait for each other, directly or inside a helper function."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from tree_sitter import Node

from kernelwright.knowledge.cuda_names import SHUFFLES, VOTES
from kernelwright.port.code.file import File, Function
from kernelwright.port.code.program import Program
from kernelwright.port.code.syntax import arguments, call_of, part, text
from kernelwright.port.lanes.analysis import lanes_of
from kernelwright.port.lanes.calls import ALL_32_LANES, WarpCall
from kernelwright.port.lanes.uniformity import BLOCK

BARRIER = "__syncthreads"
_TILE_SIZE = re.compile(r"(?:tiled_partition|thread_block_tile)\s*<\s*(\w+)")
_TILE_OPERATIONS = rf"{SHUFFLES}|{VOTES}|sync|reduce"


@dataclass(frozen=True)
class SyncKind:
    """On CUDA, two calls of the same kind synchronise with each other, even in different branches."""

    operation: str
    # The mask's value, or its text.
    mask: int | str
    # The threads in each aligned group of this size depend on each other.
    span: int


@dataclass(frozen=True)
class SyncPoint:
    file: File
    node: Node
    sync: SyncKind


@lru_cache(maxsize=1)
def sync_points_by_function(program: Program) -> dict[Function, list[SyncPoint]]:
    lanes = lanes_of(program)
    direct = [point for call in lanes.calls for point in _of_intrinsic(program, call)]
    direct += _barriers_and_tiles(program)
    containing: dict[SyncKind, dict[Function, File]] = {}
    found: dict[Function, list[SyncPoint]] = {}
    for point in direct:
        function = point.file.function_at(point.node)
        found.setdefault(function, []).append(point)
        # In another function, the same mask expression may mean other lanes.
        if isinstance(point.sync.mask, int):
            containing.setdefault(point.sync, {})[function] = point.file
    for sync, functions in containing.items():
        for call in lanes.graph.calls_above(
            (file, function) for function, file in functions.items()
        ):
            found.setdefault(call.caller, []).append(SyncPoint(call.file, call.name, sync))
    return {f: sorted(points, key=lambda p: p.node.start_byte) for f, points in found.items()}


def _of_intrinsic(program: Program, call: WarpCall) -> Iterator[SyncPoint]:
    if call.mask is None and call.operation != "syncwarp":
        return
    mask_span = lanes_of(program).uniformity.span(call.file, call.mask)
    # A mask that is computed per lane, or from `__activemask`, names only the lanes in its branch.
    if mask_span < 32 or "activemask" in text(call.mask):
        return
    is_constant = call.mask is None or mask_span == BLOCK
    mask = (call.mask_value or -1) & ALL_32_LANES if is_constant else text(call.mask)
    span = program.value(call.file, call.width) or 32
    if call.operation == "shfl_xor" and (bits := program.value(call.file, call.lane)):
        span = min(span, 1 << bits.bit_length())
    yield SyncPoint(call.file, call.name_node, SyncKind(call.operation, mask, span))


def _barriers_and_tiles(program: Program) -> Iterator[SyncPoint]:
    for file, name in program.mentions(f"{BARRIER}(_\\w+)?"):
        yield SyncPoint(file, name, SyncKind(BARRIER, 0, BLOCK))
    for file, name in (
        program.mentions(_TILE_OPERATIONS) if "cooperative_groups" in program.files_with else ()
    ):
        call = call_of(name)
        group = part(part(call, "function"), "argument") or next(iter(arguments(call)), None)
        variable = file.variable(group) if group and group.type == "identifier" else None
        declared = text(variable.declaration) if variable else ""
        if size := _TILE_SIZE.search(declared):
            span = int(size[1]) if size[1].isdigit() else 32
            yield SyncPoint(file, name, SyncKind(text(name), ALL_32_LANES, span))
        elif text(name) == "sync" and re.search(r"\b(this_)?thread_block\b", declared):
            yield SyncPoint(file, name, SyncKind(BARRIER, 0, BLOCK))
