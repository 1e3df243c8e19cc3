"""A kernel launch written with `<< <` or `>> >`.

## What it does
Finds spaces within a launch's angle brackets, which some formatters put there.

## Why is this bad?
nvcc accepts them. clang and hipify do not.

## Fix
Removes the spaces.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from kernelwright.base.checks import Code
from kernelwright.port.code.program import Program
from kernelwright.port.code.syntax import text
from kernelwright.port.model import Edit, Problem

_KERNEL = "template <int N> __global__ void k() {}\n"

FIXED = (
    (
        _KERNEL + "void launch() { k<1> << <1, 64 >> > (); }",
        _KERNEL + "void launch() { k<1> <<<1, 64 >>> (); }",
    ),
    (
        _KERNEL + "#define LAUNCH() { k<1><<<1, 64>> >(); }\nvoid f() LAUNCH()",
        _KERNEL + "#define LAUNCH() { k<1><<<1, 64>>>(); }\nvoid f() LAUNCH()",
    ),
)
FINE = (
    "struct Out;\ntemplate <class T> struct A;\ntemplate <class T> Out& operator<<(Out&, A<A<A<T>>>);\n"
    "template <class T> struct B { friend Out& operator<< <T>(Out&, A<A<A<T>> >); };",
)


def find(program: Program) -> Iterator[Problem]:
    cause = "This launch has spaces within its <<< or >>>, which only nvcc accepts."
    fix = "Write <<< and >>> without spaces."
    for file in program.files:
        for launch in file.launches:
            code = text(launch)
            opening, closing = re.match(r"<\s*<\s*<", code), re.match(r">\s*>\s*>", code[::-1])
            edits = []
            if opening and opening.end() > 3:
                edits.append(Edit(launch.start_byte, launch.start_byte + opening.end(), "<<<"))
            if closing and closing.end() > 3:
                edits.append(Edit(launch.end_byte - closing.end(), launch.end_byte, ">>>"))
            if edits:
                yield file.problem(launch, Code.HIPIFY_MISS, cause, fix, *edits, breaks_build=True)
