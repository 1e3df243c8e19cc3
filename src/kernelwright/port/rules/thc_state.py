"""THC's state, and the functions that took it.

## What it does
Finds `THCState`, `THCudaMalloc`, `THCudaFree` and `THCState_getCurrentStream`.

## Why is this bad?
torch has removed THC.

## Fix
Calls c10's allocator and streams, and removes the variable once nothing uses it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from tree_sitter import Node

from kernelwright.base.checks import Code
from kernelwright.knowledge import torch_removals
from kernelwright.port.code.file import File
from kernelwright.port.code.program import Program
from kernelwright.port.code.syntax import after, arguments, call_of, text
from kernelwright.port.includes import include_edit
from kernelwright.port.model import Edit, Problem

FIXED = (
    (
        "extern THCState* state;\nvoid f() { auto stream = THCState_getCurrentStream(state); }",
        "#include <c10/cuda/CUDAStream.h>\n"
        "void f() { auto stream = c10::cuda::getCurrentCUDAStream().stream(); }",
    ),
    (
        "void f() {\n  THCState* state = at::globalContext().lazyInitCUDA();\n"
        "  THCudaFree(state, THCudaMalloc(state, 8));\n}",
        "#include <c10/cuda/CUDACachingAllocator.h>\nvoid f() {\n"
        "  c10::cuda::CUDACachingAllocator::raw_delete(c10::cuda::CUDACachingAllocator::raw_alloc(8));\n}",
    ),
)
LEFT = ("extern THCState* state;\nvoid f() { g(state); }",)
FINE = ("struct THCState {};\nTHCState* state;",)

_ALLOCATOR = "c10::cuda::CUDACachingAllocator"
# For each function: what replaces it and its first argument, what follows the call, and its header.
_CALLS = {
    "THCudaMalloc": (f"{_ALLOCATOR}::raw_alloc(", "", "<c10/cuda/CUDACachingAllocator.h>"),
    "THCudaFree": (f"{_ALLOCATOR}::raw_delete(", "", "<c10/cuda/CUDACachingAllocator.h>"),
    "THCState_getCurrentStream": (
        "c10::cuda::getCurrentCUDAStream(",
        ".stream()",
        "<c10/cuda/CUDAStream.h>",
    ),
}
NAMES = (*_CALLS, "THCState")


def find(program: Program) -> Iterator[Problem]:
    for file, name in program.uses(NAMES.__contains__):
        word, edits = text(name), _without_variable(file, name) or _without_state(file, name)
        removal = torch_removals.removed_name(word)
        fix = removal.advice if removal else "Use ATen's functions, which take no state."
        cause = f"torch has removed {word}."
        yield file.problem(name, Code.TORCH_REMOVED, cause, fix, *edits, breaks_build=True)


def _without_state(file: File, name: Node) -> list[Edit]:
    call = call_of(name)
    given = arguments(call)
    # The first THCudaMalloc wrote to a pointer that it was given.
    if not (call and text(name) in _CALLS and len(given) == 1 + ("Stream" not in text(name))):
        return []
    opening, closing, header = _CALLS[text(name)]
    end = given[1].start_byte if given[1:] else given[0].end_byte
    include = include_edit(file, header, name.start_byte)
    return [Edit(name.start_byte, end, opening), after(call, closing), *filter(None, [include])]


def _without_variable(file: File, type_name: Node) -> list[Edit]:
    """Remove the declaration once nothing uses the variable."""
    declaration = type_name.parent
    variable = re.fullmatch(r"(?:extern\s+)?THCState\s*\*\s*(\w+)[^,]*;", text(declaration))
    if not (declaration and variable):
        return []
    scope = file.function_at(type_name)
    if sum(scope.start <= place < scope.end for place in file.words[variable[1]]) > 1:
        return []
    start, end = declaration.byte_range
    line_start = file.line_start(start)
    if not file.data[line_start:start].strip() and file.data[end : end + 1] == b"\n":
        start, end = line_start, end + 1
    return [Edit(start, end, "")]
