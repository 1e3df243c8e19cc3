"""An `#if` on a macro that HIP has dropped.

## What it does
Finds tests of `__HIP_PLATFORM_HCC__`, and of `__AMDGCN_WAVEFRONT_SIZE` without a fallback.

## Why is this bad?
The test is now false, so ROCm takes the wrong branch in silence.

## Fix
Renames the first to `__HIP_PLATFORM_AMD__`, if all the code behind it is known to compile.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from kernelwright.base.checks import Code
from kernelwright.port.code.conditions import (
    OLD_PLATFORM_MACRO,
    WAVE_SIZE_MACROS,
    WhatIf,
    names_rocm,
)
from kernelwright.port.code.program import Program
from kernelwright.port.guards import portable
from kernelwright.port.guards.effects import effects_of, is_stub
from kernelwright.port.guards.forks import Fork, fork_at
from kernelwright.port.guards.index import SymbolIndex
from kernelwright.port.model import Edit, Problem

FIXED = (
    (
        "#ifdef __HIP_PLATFORM_HCC__\n#define ROWS 8\n#endif",
        "#ifdef __HIP_PLATFORM_AMD__\n#define ROWS 8\n#endif",
    ),
)
LEFT = (
    "#ifdef __HIP_PLATFORM_HCC__\n#include <hc.hpp>\n#endif",
    "__global__ void k(int* x) {\n#if __AMDGCN_WAVEFRONT_SIZE == 64\nx[1] += x[0];\n#endif\n}",
)
FINE = (
    "#if defined(__HIP_PLATFORM_HCC__) || defined(__HIP_PLATFORM_AMD__)\n#endif",
    "#ifdef __AMDGCN_WAVEFRONT_SIZE\n#define WIDEST __AMDGCN_WAVEFRONT_SIZE\n"
    "#else\n#define WIDEST 64\n#endif",
)

_PLATFORM_MACRO = "__HIP_PLATFORM_AMD__"


def find(program: Program) -> Iterator[Problem]:
    index = SymbolIndex(program)
    chains = ((file, chain) for file in program.files for chain in file.outline.chains)
    forks = [fork for each in chains if (fork := fork_at(*each, WhatIf.OLD_HIP))]
    yield from _of_platform(
        index, [e for e in forks if OLD_PLATFORM_MACRO in index.origins_of(e.chain)]
    )
    for fork in forks:
        macro = min(index.origins_of(fork.chain).intersection(WAVE_SIZE_MACROS), default=None)
        if macro and program.platform.hip >= (7, 0) and not _has_fallback(index, fork):
            cause = f"HIP 7 no longer defines {macro}, so ROCm takes another side of this `#if`."
            fix = "In device code test `__GFX9__`, which the targets with 64 lanes define."
            yield fork.file.problem(fork.branch.directive.start, Code.ARCH_GUARD, cause, fix)


def _of_platform(index: SymbolIndex, forks: list[Fork]) -> Iterator[Problem]:
    """The branches count on each other, so all the tests are renamed or none is."""
    cause = (
        f"Nothing has defined {OLD_PLATFORM_MACRO} since ROCm 6, "
        "so ROCm takes CUDA's side of this `#if`."
    )
    fix = f"Test {_PLATFORM_MACRO}."
    if obstacle := portable.obstacle(index, [each.cuda_side for each in forks]):
        fix += f" First check that the code for ROCm still compiles: it has {obstacle}."
    for fork in forks:
        if places := list(_places_of_old_macro(fork)):
            edits = [Edit(*place, _PLATFORM_MACRO) for place in places if not obstacle]
            yield fork.file.problem(places[0][0], Code.ARCH_GUARD, cause, fix, *edits)


def _places_of_old_macro(fork: Fork) -> Iterator[tuple[int, int]]:
    pattern = re.compile(rf"\b{OLD_PLATFORM_MACRO}\b".encode())
    for branch in fork.chain.branches:
        directive = branch.directive
        found = pattern.finditer(fork.file.outline.code, directive.rest, directive.end)
        yield from (each.span() for each in found)


def _has_fallback(index: SymbolIndex, fork: Fork) -> bool:
    """Whether ROCm's branch is meant for a HIP without the macro, and not for the other width."""
    if fork.rocm is None:
        return False
    if any(names_rocm(name) and name not in WAVE_SIZE_MACROS for name in fork.chain.tested):
        return True
    region = fork.rocm_side
    code = ";".join((region.code, *(each.body for each in region.definitions if each.is_macro)))
    other_width = "32" if index.program.platform.has_64_lanes else "64"
    compares = re.search(r"\b(32|64)\b", fork.branch.condition)
    is_real = not is_stub(
        effects_of(code, lambda name: index.short_definitions(name, fork.file, fork.what_if))
    )
    return is_real and not compares and other_width not in re.findall(r"\w+", code)
