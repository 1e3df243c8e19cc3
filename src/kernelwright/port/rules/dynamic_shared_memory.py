"""A launch that asks for more shared memory than the target has.

## What it does
Evaluates the size in a launch or in `cudaFuncSetAttribute`, where it is a constant.

## Why is this bad?
It compiles, and then the launch fails. Most AMD GPUs have less shared memory than NVIDIA's.
"""

from __future__ import annotations

from collections.abc import Iterator

from tree_sitter import Node

from kernelwright.base.checks import Code
from kernelwright.port.code.file import File
from kernelwright.port.code.program import Program
from kernelwright.port.code.syntax import kind
from kernelwright.port.model import Problem

_KERNEL = "__global__ void k() {}\n"

LEFT = (
    _KERNEL + "void launch() { k<<<1, 64, 24 * 1024 * sizeof(float)>>>(); }",
    _KERNEL
    + "constexpr int kBytes = 96 << 10;\nvoid launch() { cudaFuncSetAttribute((const void*)k,\n"
    "cudaFuncAttributeMaxDynamicSharedMemorySize, kBytes); }",
)
FINE = (
    _KERNEL + "void launch(int bytes) { k<<<1, 64, bytes>>>(); k<<<1, 64, 65536>>>(); }",
    _KERNEL + "void launch() { int bytes = 98304; bytes /= 2; k<<<1, 64, bytes>>>(); }",
)


def find(program: Program) -> Iterator[Problem]:
    arch, limit = program.platform.least_shared_memory
    fix = "Use smaller tiles on ROCm, or size them by the device's `sharedMemPerBlock`."
    for file, size in _requests(program):
        if (value := program.value(file, size) or 0) > limit:
            cause = (
                f"This asks for {value:,} bytes of shared memory, and {arch} has {limit >> 10} KB, "
                "so the launch fails."
            )
            yield file.problem(size, Code.SHARED_MEMORY, cause, fix)


def _requests(program: Program) -> Iterator[tuple[File, Node]]:
    for file, name in program.mentions("(cuda|hip)FuncAttributeMaxDynamicSharedMemorySize"):
        if kind(name.parent) == "argument_list" and name.next_named_sibling:
            yield file, name.next_named_sibling
    for file in program.files:
        for launch in file.launches:
            yield from ((file, size) for size in launch.named_children[2:3])
