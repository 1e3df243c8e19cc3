"""`__ldg` of torch's `Half`.

## What it does
Finds such a load, and warns of one in a template that may be used with `Half`.

## Why is this bad?
torch has this overload for CUDA only.

## Fix
`rocm_compat.h` supplies it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from kernelwright.base.checks import Code
from kernelwright.knowledge.shared_messages import USE_PLAIN_LOAD
from kernelwright.port.code.program import Program
from kernelwright.port.code.syntax import arguments, call_of
from kernelwright.port.model import Problem

_TEMPLATE = (
    "#include <c10/util/Half.h>\n"
    "template <typename T> __global__ void k(T* x) { *x = __ldg(x + 1); }\n"
    "void launch(c10::Half* x) { k<<<1, 64>>>(x); }"
)

FIXED = ((_TEMPLATE, _TEMPLATE),)
FINE = (
    "__global__ void k(float* x, c10::Half* y) { *y = __ldg(x); }",
    "template <typename T> __global__ void k(T* x) { *x = __ldg(x + 1); }",
)

_NAMES_HALF = r"Half|kHalf|kFloat16|AT_DISPATCH_\w*HALF\w*"


def find(program: Program) -> Iterator[Problem]:
    with_half = {file for file, _ in program.mentions(_NAMES_HALF)}
    for file, name in program.uses("__ldg"):
        types = " ".join(program.type_of(file, each) for each in arguments(call_of(name))[:1])
        words = set(re.findall(r"\w+", types))
        parameters = re.findall(r"\b(?:typename|class)\s+(\w+)", file.function_at(name).head)
        if "Half" in words:
            cause = "HIP has no __ldg for torch's Half."
            yield file.problem(
                name, Code.CUDA_ONLY, cause, USE_PLAIN_LOAD, breaks_build=True, needs=("ldg",)
            )
        elif words.intersection(parameters) and not with_half.isdisjoint(file.companions):
            cause = "HIP has no __ldg for torch's Half, which this template may be used with."
            yield file.problem(name, Code.CUDA_ONLY, cause, USE_PLAIN_LOAD, needs=("ldg",))
