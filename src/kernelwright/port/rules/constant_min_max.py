"""`std::min` or `std::max` in a constant expression.

## What it does
Finds them in `constexpr` code, array sizes and template arguments of `.cu` and `.cuh` files.

## Why is this bad?
hipify turns them into `::min` and `::max`, which are not `constexpr`.

## Fix
Puts the name in parentheses, which hipify leaves alone.
"""

from __future__ import annotations

from collections.abc import Iterator

from kernelwright.base.checks import Code
from kernelwright.port.code.program import Program
from kernelwright.port.code.syntax import needs_constant, replace, text, whole_name
from kernelwright.port.model import Problem

FIXED = (
    (
        "#include <algorithm>\nconstexpr int kLeast = std::min(1, 2);",
        "#include <algorithm>\nconstexpr int kLeast = (std::min)(1, 2);",
    ),
    (
        "#include <algorithm>\nstruct Tile { float held[std::max(1, 2)]; };",
        "#include <algorithm>\nstruct Tile { float held[(std::max)(1, 2)]; };",
    ),
)
FINE = (
    "int f(int a) { return std::min(a, 2); }",
    "constexpr int kLeast = std::min<int>(1, 2);",
)


def find(program: Program) -> Iterator[Problem]:
    for file, name in program.mentions("min|max"):
        whole = whole_name(name)
        is_renamed = file.path.suffix in (".cu", ".cuh") and file.data.startswith(
            f"std::{text(name)}(".encode(), whole.start_byte
        )
        if is_renamed and (needs_constant(whole) or "constexpr" in file.function_at(name).head):
            cause = f"hipify turns {text(whole)} into ::{text(name)}, which is not constexpr."
            fix = f"Write `({text(whole)})(a, b)`, which hipify leaves alone."
            edit = replace(whole, f"({text(whole)})")
            yield file.problem(name, Code.HIPIFY_MISS, cause, fix, edit, breaks_build=True)
