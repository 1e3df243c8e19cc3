"""A copy to or from a `__device__` or `__constant__` variable with `cudaMemcpyDefault`.

## What it does
Finds that direction in `cudaMemcpyToSymbol`, `cudaMemcpyFromSymbol` and their `Async` forms.

## Why is this bad?
It compiles, and then HIP copies nothing and returns `hipErrorInvalidMemcpyDirection`.

## Fix
Names the direction, where the other side is a local array or number, and so is surely the host's.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from tree_sitter import Node

from kernelwright.base.checks import Code
from kernelwright.port.code.file import File, Variable
from kernelwright.port.code.program import Program
from kernelwright.port.code.syntax import (
    arguments,
    call_of,
    is_within,
    kind,
    part,
    replace,
    text,
    without_brackets,
)
from kernelwright.port.code.values import size_of
from kernelwright.port.model import Problem

_SYMBOL = "__constant__ float scales[4];\n"
_TO = _SYMBOL + "void set(float one) { cudaMemcpyToSymbol(scales, &one, 4, 0, cudaMemcpy%s); }"
_FROM = (
    _SYMBOL + "float get(cudaStream_t s) { float all[4];\n"
    "cudaMemcpyFromSymbolAsync(all, scales, 16, 0, cudaMemcpy%s, s); return all[0]; }"
)

FIXED = ((_TO % "Default", _TO % "HostToDevice"), (_FROM % "Default", _FROM % "DeviceToHost"))
LEFT = (
    _SYMBOL + "void set(float* all) { cudaMemcpyToSymbol(scales, all, 16, 0, cudaMemcpyDefault); }",
    _SYMBOL + "void set(float x[4]) { cudaMemcpyToSymbol(scales, x, 16, 0, cudaMemcpyDefault); }",
    _SYMBOL + "void set(float& x) { cudaMemcpyToSymbol(scales, &x, 4, 0, cudaMemcpyDefault); }",
    _SYMBOL
    + "void set(float* all) {\n#ifdef USE_ROCM\nfloat x[4];\n#else\nfloat* x = all;\n#endif\n"
    "cudaMemcpyToSymbol(scales, x, 16, 0, cudaMemcpyDefault); }",
    _SYMBOL + "void set(float* x) { { float x[4]; }\n"
    "cudaMemcpyToSymbol(scales, x, 16, 0, cudaMemcpyDefault); }",
    _SYMBOL + "__managed__ float x;\nconstexpr auto kAny = cudaMemcpyDefault;\n"
    "void get() { cudaMemcpyFromSymbol(&x, scales, 4, 0, kAny); }",
)
FINE = (
    _SYMBOL + "void set(float* all) { cudaMemcpyToSymbol(scales, all, 16); }",
    _SYMBOL + "void set(float* x, cudaMemcpyKind k) { cudaMemcpyToSymbol(scales, x, 16, 0, k); }",
    "void copy(float* to, float* from) { cudaMemcpy(to, from, 16, cudaMemcpyDefault); }",
)

_DEFAULT = re.compile("(cuda|hip)MemcpyDefault")


def find(program: Program) -> Iterator[Problem]:
    for file, name in program.uses("(cuda|hip)Memcpy(To|From)Symbol(Async)?"):
        given = arguments(call_of(name))
        if len(given) < 5 or not _is_default(program, file, given[4]):
            continue
        is_to = "ToSymbol" in text(name)
        other, direction = (given[1], "HostToDevice") if is_to else (given[0], "DeviceToHost")
        cause = f"HIP's {text(name)} refuses cudaMemcpyDefault, and copies nothing."
        fix = f"Pass cudaMemcpy{direction}, or cudaMemcpyDeviceToDevice for the GPU's memory."
        is_sure = _DEFAULT.fullmatch(text(given[4])) and _is_local_memory(file, other)
        edits = [replace(given[4], text(given[4]).replace("Default", direction))] if is_sure else []
        yield file.problem(name, Code.HIP_DIFFERS, cause, fix, *edits)


def _is_default(program: Program, file: File, direction: Node) -> bool:
    meaning = program.meaning(file, direction) if direction.type == "identifier" else None
    return bool(_DEFAULT.fullmatch(text(without_brackets(meaning[1] if meaning else direction))))


def _is_local_memory(file: File, pointer: Node) -> bool:
    """Whether it is an array, or the address of a number, that the calling function holds."""
    is_address = pointer.type == "pointer_expression" and kind(part(pointer, "operator")) == "&"
    name = part(pointer, "argument") if is_address else pointer
    variable = file.variable(name) if name and name.type == "identifier" else None
    if not (variable and _is_surely_meant(file, variable, pointer)):
        return False
    declarator = kind(variable.name.parent)
    if is_address:
        is_plain = declarator in ("declaration", "init_declarator", "parameter_declaration")
        return is_plain and bool(size_of(variable.type))
    return declarator == "array_declarator" and variable.declaration.type == "declaration"


def _is_surely_meant(file: File, variable: Variable, use: Node) -> bool:
    """Whether it is a local variable that is in scope there, for CUDA as for ROCm."""
    function, holder = file.function_at(use), variable.declaration.parent
    is_parameter = holder == part(part(function.node, "declarator"), "parameters")
    is_in_scope = kind(holder) == "compound_statement" and is_within(use, holder)
    return (
        (is_parameter or is_in_scope)
        and not re.search(r"__|\bextern\b", text(variable.declaration))
        and not file.directives_in(function.start, use.start_byte)
    )
