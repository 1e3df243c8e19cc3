"""A loop that waits for another thread of its own block.

## What it does
Finds a loop that polls a flag or a lock which a thread of the same wavefront may have to set.

## Why is this bad?
Two of CUDA's warps share a wavefront, which runs one arm of a branch at a time. So the waiting warp
may keep the other from ever running.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from kernelwright.base.checks import Code
from kernelwright.port.code.control_flow import LOOPS, arms_around, arms_without, condition_of
from kernelwright.port.code.file import File
from kernelwright.port.code.program import Program
from kernelwright.port.code.syntax import (
    ancestors,
    arguments,
    call_of,
    captured,
    enclosing,
    is_within,
    kind,
    part,
    text,
)
from kernelwright.port.code.writes import write_of
from kernelwright.port.lanes.analysis import lanes_of
from kernelwright.port.lanes.sync_points import BARRIER, sync_points_by_function
from kernelwright.port.model import Problem

_FLAG = "__global__ void k(int* x) { __shared__ volatile int ready; ready = 0; __syncthreads();\n"
_WAIT = "__device__ void wait(int* flag) { while (atomicAdd(flag, 0) == 0) {} }\n"
_LOCKED = "while (atomicCAS(lock, 0, 1) != 0) {} *x += 1; atomicExch(lock, 0);"

LEFT = (
    f"{_FLAG}if (threadIdx.x < 32) ready = 1; else while (!ready) {{}} }}",
    f"{_FLAG}for (;;) {{ if (ready == threadIdx.x / 32) break; }} ready = threadIdx.x / 32 + 1; }}",
    f"{_FLAG}int seen; do {{ seen = ready; }} while (seen < threadIdx.x / 32); ready = seen + 1; }}",
    f"{_WAIT}__global__ void k(int* x) {{ if (threadIdx.x >= 32) wait(x); else atomicExch(x, 1); }}",
    f"__global__ void k(int* x, int* lock) {{ if (threadIdx.x % 32 == 0) {{ {_LOCKED} }} }}",
)
FINE = (
    f"{_FLAG}if (threadIdx.x < 64) ready = 1; else while (!ready) {{}} }}",
    f"{_FLAG}while (!ready) {{ if (x[threadIdx.x]++ > 9) ready = 1; __syncthreads(); }} }}",
    f"__global__ void k(int* x, int* lock) {{ if (threadIdx.x == 0) {{ {_LOCKED} }} }}",
    f"{_WAIT}__global__ void k(int* x) {{ wait(x + blockIdx.x - 1); x[blockIdx.x] = 1; }}",
    "__global__ void k(int* x) { int old = *x, seen;\n"
    "do { seen = old; old = atomicCAS(x, seen, seen * 2); } while (seen != old); }",
    "__global__ void k(int* x) { int at = threadIdx.x; while (atomicCAS(x + at, 0, 1)) at++; }",
    "__global__ void k(int* x) { __shared__ int next; int at;\n"
    "while ((at = atomicAdd(&next, 1)) < 99) x[at] = 0; }",
    "struct Flags { int* at; __device__ int* data() { return at; } };\n"
    "__global__ void k(Flags atomics) { while (atomicAdd(atomics.data(), 0) == 0) {} }",
)

_ATOMIC = r"atomic(Add|Or|Max|CAS|Exch)(_block|_system)?"
_ONE_THREAD = re.compile(
    r"\(*(!\s*threadIdx\.x|(threadIdx\.x|tid|tx|thread_?[iI]dx?)\s*==\s*0)\b[^|]*"
)
_MAX_CALLERS = 3


@dataclass(frozen=True)
class _Wait:
    file: File
    # The loop, or the call of a function that has it.
    node: Node
    # What it reads again and again, or a pointer to that.
    flag: Node
    is_lock: bool
    # The size of the aligned groups of threads that surely leave the loop together.
    span: int


def find(program: Program) -> Iterator[Problem]:
    cause = "This loop may wait for a thread of its own wavefront, which cannot run until the loop ends."
    fix = (
        "Wait with __syncthreads(), or give each role 64 threads. Take a lock from one thread of "
        "the block. No edit can keep this as it is."
    )
    waits = {(wait.file, wait.node): wait for wait in _waits(program)}
    for wait in waits.values():
        if _may_wait_for_its_wavefront(program, wait, _MAX_CALLERS):
            yield wait.file.problem(wait.node, Code.WARP_DIVERGENCE, cause, fix)


def _waits(program: Program) -> Iterator[_Wait]:
    for file, read, flag, is_lock in _polls(program):
        loop = enclosing(read, *LOOPS)
        if loop is None or not (test := _exit_that_depends_on(loop, read)):
            continue
        names = captured(flag, "(identifier) @it")
        changed = (each for name in names for each in _writes(file, name, *loop.byte_range))
        makes_progress = any(not is_within(each, read) for each in changed)
        if not makes_progress and not _has_barrier(program, file, *loop.byte_range):
            yield _Wait(file, loop, flag, is_lock, lanes_of(program).uniformity.span(file, test))


def _polls(program: Program) -> Iterator[tuple[File, Node, Node, bool]]:
    """Each read that sees other threads' writes, with its location and whether it takes a lock."""
    for file, name in program.mentions(_ATOMIC):
        if (call := call_of(name)) and (given := arguments(call))[1:]:
            values = [program.value(file, each) for each in given[1:]]
            takes = "CAS" in text(name) or "Exch" in text(name)
            only_reads = values in ([0], [0, 0]) or (
                len(values) == 2 and text(given[1]) == text(given[2])
            )
            if only_reads or (takes and None not in values):
                yield file, call, given[0], not only_reads
    for file, word in program.mentions("volatile"):
        holder = next(
            (e for e in ancestors(word) if e.type.endswith(("declaration", "_expression"))), None
        )
        if holder and holder.type.endswith("_expression"):
            yield file, holder, holder, False
        elif holder:
            yield from ((file, read, read, False) for read in _reads_of_declared(file, holder))


def _reads_of_declared(file: File, declaration: Node) -> Iterator[Node]:
    end = file.function_at(declaration).end
    for word in dict.fromkeys(file.words_of(declaration)):
        for name in file.nodes(word, declaration.end_byte, end):
            variable = file.variable(name)
            if (
                variable
                and variable.declaration == declaration
                and not write_of(name, through_elements=True)
            ):
                yield (
                    name.parent
                    if name.parent and kind(name.parent) == "subscript_expression"
                    else name
                )


def _exit_that_depends_on(loop: Node, read: Node) -> Node | None:
    """The test that ends the loop, if it has the read or a variable that is set from it."""
    jumps = captured(loop, "[(break_statement) (return_statement)] @it")
    arms = (arm for jump in jumps for arm in arms_around(jump) if is_within(arm.branch, loop))
    setter = enclosing(read, "assignment_expression", "init_declarator")
    is_set = setter and is_within(setter, loop) and kind(part(setter, "operator")) in ("", "=")
    kept_in = text(setter.named_children[0]) if setter and is_set else ""
    for test in filter(None, (condition_of(loop), *(arm.condition for arm in arms))):
        if is_within(read, test) or kept_in in map(text, captured(test, "(identifier) @it")):
            return test
    return None


def _writes(file: File, name: Node, start: int, end: int) -> Iterator[Node]:
    """What may change the variable, or the memory that it leads to."""
    for use in file.nodes(text(name), start, end):
        call = enclosing(use, "call_expression")
        target = use.parent if use.parent and kind(use.parent) == "pointer_expression" else use
        address = next(iter(arguments(call)), None)
        if text(part(call, "function")).startswith("atomic") and is_within(use, address):
            yield call or use
        elif write := write_of(target, through_elements=True):
            yield write


def _has_barrier(program: Program, file: File, start: int, end: int) -> bool:
    points = sync_points_by_function(program).get(file.function_at(start), ())
    return any(s.sync.operation == BARRIER and start <= s.node.start_byte < end for s in points)


def _may_wait_for_its_wavefront(program: Program, wait: _Wait, callers: int) -> bool:
    lanes, file = lanes_of(program), wait.file
    conditions = [arm.condition for arm in arms_around(wait.node)]
    span = min([wait.span, *(lanes.uniformity.span(file, each) for each in conditions)])
    if wait.is_lock and any(_ONE_THREAD.fullmatch(text(each)) for each in conditions):
        return False
    names = captured(wait.flag, "(identifier) @it")
    variable = file.variable(names[0]) if names else None
    if variable is None:
        return False
    function = file.function_at(wait.node)
    calls = lanes.graph.calls_of(file, function) if callers else []
    listed = variable.declaration.parent
    if calls and listed and listed.type == "parameter_list":
        index = listed.named_children.index(variable.declaration)
        lifted = (
            _Wait(call.file, call.name, given, wait.is_lock, span)
            for call in calls
            for given in arguments(call.node)[index : index + 1]
        )
        return any(_may_wait_for_its_wavefront(program, each, callers - 1) for each in lifted)
    if wait.is_lock:
        return True
    return span < program.platform.most_lanes and (
        _is_shared(file, names[0]) or _is_set_here(program, wait, names[0])
    )


def _is_shared(file: File, name: Node) -> bool:
    """Whether it is in shared memory, or a pointer that is set to a variable there."""
    variable = file.variable(name)
    sources = (
        captured(variable.value, "(identifier) @it")[:1] if variable and variable.value else []
    )
    declared = filter(None, (variable, *map(file.variable, sources)))
    return any("__shared__" in text(each.declaration) for each in declared)


def _is_set_here(program: Program, wait: _Wait, name: Node) -> bool:
    """Whether this kernel sets a flag in global memory while it waits. Most wait for another block."""
    file, start = wait.file, wait.node.start_byte
    function, place = file.function_at(start), _location(wait.flag)
    for write in _writes(file, name, function.start, function.end):
        target = next(iter(arguments(write)), None) or part(write, "left")
        if target and _location(target) == place and not is_within(write, wait.node):
            is_later = write.start_byte > start
            between = sorted((start, write.start_byte))
            if (is_later or arms_without(write, wait.node)) and not _has_barrier(
                program, file, *between
            ):
                return True
    return False


def _location(node: Node) -> str:
    """The same for `&x[i]`, `x + i` and `*(volatile int*)(x + i)`."""
    return " ".join(
        map(text, captured(node, "[(identifier) (field_identifier) (number_literal)] @it"))
    )
