"""`__shared__` arrays that exceed the target's shared memory.

## What it does
Adds up the arrays of each block of code, where their sizes are constants.

## Why is this bad?
hipcc does not compile the kernel.
"""

from __future__ import annotations

from collections.abc import Iterator

from tree_sitter import Node

from kernelwright.base.checks import Code
from kernelwright.port.code.file import File
from kernelwright.port.code.program import Program
from kernelwright.port.code.syntax import enclosing, part, text
from kernelwright.port.code.values import size_of
from kernelwright.port.model import Problem

LEFT = (
    "__global__ void k(int i, double* x) { __shared__ float a[128][100];\n__shared__ double b[2000];\n"
    "a[i][i] = b[i] = *x; __syncthreads(); *x = a[0][threadIdx.x] + b[threadIdx.x]; }",
)
FINE = (
    "__global__ void k() { __shared__ float a[128][128]; }",
    "template <int N = 99999> __global__ void k() { __shared__ float a[N]; }",
    "template <bool B> __global__ void k() {\n"
    "if constexpr (B) { __shared__ int a[9000]; } else { __shared__ int b[9000]; } }",
)


def find(program: Program) -> Iterator[Problem]:
    arch, limit = program.platform.least_shared_memory
    totals: dict[Node | None, int] = {}
    for file, word in program.mentions("__shared__"):
        declaration = enclosing(word, "declaration")
        if declaration and file.is_surely_read(word.start_byte):
            block, earlier = declaration.parent, totals.get(declaration.parent, 0)
            totals[block] = earlier + _bytes_of(program, file, declaration)
            if earlier <= limit < totals[block]:
                cause = (
                    f"These __shared__ arrays take {totals[block]:,} bytes, "
                    f"and {arch} has {limit >> 10} KB."
                )
                fix = "Use smaller tiles on ROCm."
                yield file.problem(word, Code.SHARED_MEMORY, cause, fix, breaks_build=True)


def _bytes_of(program: Program, file: File, declaration: Node) -> int:
    """Nothing for an array whose size cannot be told."""
    total = 0
    for declarator in declaration.children_by_field_name("declarator"):
        size, inner = size_of(text(part(declaration, "type"))) or 0, part(declarator, "declarator")
        while declarator.type == "array_declarator" and inner:
            size *= program.value(file, part(declarator, "size")) or 0
            declarator, inner = inner, part(inner, "declarator")
        total += size
    return total
