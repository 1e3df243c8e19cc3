"""A kernel launch with no space before the kernel's name.

## What it does
Finds a launch that directly follows a brace, a parenthesis, a colon or a semicolon.

## Why is this bad?
hipify takes the text before the name for a part of it, and its output does not compile.

## Fix
Inserts a space.
"""

from __future__ import annotations

from collections.abc import Iterator

from kernelwright.base.checks import Code
from kernelwright.port.code.program import Program
from kernelwright.port.code.syntax import before
from kernelwright.port.model import Problem

_KERNEL = "__global__ void k() {}\n"

FIXED = (
    (_KERNEL + "void launch() {k<<<1, 64>>>();}", _KERNEL + "void launch() { k<<<1, 64>>>();}"),
    (
        _KERNEL + "void launch(int n) { if (n)k<<<n, 64>>>(); }",
        _KERNEL + "void launch(int n) { if (n) k<<<n, 64>>>(); }",
    ),
)
FINE = (_KERNEL + "void launch() {\n\tk<<<1, 64>>>(); }",)


def find(program: Program) -> Iterator[Problem]:
    cause = "hipify mangles a launch that has no space before the kernel's name."
    for file in program.files:
        for call in filter(None, (launch.parent for launch in file.launches)):
            if file.data[call.start_byte - 1 : call.start_byte] in (b"{", b"}", b";", b")", b":"):
                fix, edit = "Put a space there.", before(call, " ")
                yield file.problem(call, Code.HIPIFY_MISS, cause, fix, edit, breaks_build=True)
