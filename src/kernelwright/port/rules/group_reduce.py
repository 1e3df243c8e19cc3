"""Cooperative groups' `reduce`.

## What it does
Finds `reduce` in the namespace `cooperative_groups` or an alias of it.

## Why is this bad?
HIP's cooperative groups have no `reduce`.

## Fix
`rocm_compat.h` supplies it for tiles.
"""

from __future__ import annotations

from collections.abc import Iterator

from kernelwright.base.checks import Code
from kernelwright.port.code.program import Program
from kernelwright.port.code.syntax import owner_before
from kernelwright.port.model import Problem

_BEFORE = "#include <cooperative_groups.h>\n"
_REDUCE = "#include <cooperative_groups/reduce.h>\n"
_KERNEL = (
    "namespace cg = cooperative_groups;\n__global__ void k(float* x) {\n"
    "*x = cg::reduce(cg::tiled_partition<32>(cg::this_thread_block()), *x, cg::plus<float>()); }"
)
_PORTED = _KERNEL.replace("tiled_partition", "warp32_tiled_partition")

FIXED = ((_BEFORE + _REDUCE + _KERNEL, f"{_BEFORE}#ifndef USE_ROCM\n{_REDUCE}#endif\n{_PORTED}"),)
FINE = ("#include <numeric>\nfloat f(float* x) { return std::reduce(x, x + 4); }",)


def find(program: Program) -> Iterator[Problem]:
    spaces = program.names_of("cooperative_groups")
    cause = "HIP's cooperative groups have no reduce."
    fix = "Reduce over a tile with its `shfl_xor`, by half its size, a quarter, and so on."
    for file, name in program.mentions("reduce"):
        if owner_before(file.with_macros, name.start_byte) in spaces:
            needs = ("group_reduce",)
            yield file.problem(name, Code.CUDA_ONLY, cause, fix, breaks_build=True, needs=needs)
