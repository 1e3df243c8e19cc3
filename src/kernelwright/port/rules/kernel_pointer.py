"""A kernel passed to `cudaFuncSetAttribute` or a similar function without a cast.

## What it does
Finds a kernel's name or address as that argument.

## Why is this bad?
CUDA has a template for this. HIP takes only a `const void*`.

## Fix
Adds the cast.
"""

from __future__ import annotations

from collections.abc import Iterator

from tree_sitter import Node

from kernelwright.base.checks import Code
from kernelwright.port.code.file import File
from kernelwright.port.code.program import Program
from kernelwright.port.code.syntax import arguments, before, call_of, text
from kernelwright.port.model import Problem

_KERNEL = "#include <cuda_runtime.h>\ntemplate <int N> __global__ void k() {}\n"

FIXED = (
    (
        _KERNEL + "auto f(cudaFuncAttribute a) { return cudaFuncSetAttribute(k<4>, a, 1); }",
        _KERNEL
        + "auto f(cudaFuncAttribute a) { return cudaFuncSetAttribute((const void*)k<4>, a, 1); }",
    ),
    (
        _KERNEL
        + "auto f(cudaFuncCache c) { auto p = &k<1>; return cudaFuncSetCacheConfig(p, c); }",
        _KERNEL + "auto f(cudaFuncCache c) { auto p = &k<1>; "
        "return cudaFuncSetCacheConfig((const void*)p, c); }",
    ),
)
FINE = (
    _KERNEL + "void f() { cudaFuncSetAttribute(reinterpret_cast<const void*>(k<1>), {}, 1); }",
    "void f(const void* kernel) { cudaFuncSetAttribute(kernel, {}, 1); }",
)

# Which argument is the kernel.
_POSITIONS = {"SetAttribute": 0, "SetCacheConfig": 0, "SetSharedMemConfig": 0, "GetAttributes": 1}


def find(program: Program) -> Iterator[Problem]:
    for file, name in program.uses(f"(cuda|hip)Func({'|'.join(_POSITIONS)})"):
        position = _POSITIONS[text(name).partition("Func")[2]]
        for kernel in arguments(call_of(name))[position : position + 1]:
            if _is_function(program, file, kernel):
                cause = f"HIP's {text(name)} takes the kernel only as a `const void*`."
                fix, edit = "Cast it: `(const void*)kernel`.", before(kernel, "(const void*)")
                yield file.problem(name, Code.HIP_DIFFERS, cause, fix, edit, breaks_build=True)


def _is_function(program: Program, file: File, node: Node) -> bool:
    is_name = node.type in (
        *("identifier", "qualified_identifier", "template_function"),
        *("pointer_expression", "parenthesized_expression"),
    )
    # A macro's argument may have been cast where the macro is used.
    is_macro_argument = node.type == "identifier" and not file.function_at(node).node
    return is_name and not is_macro_argument and "void" not in program.type_of(file, node)
