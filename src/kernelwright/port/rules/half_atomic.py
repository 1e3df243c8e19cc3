"""`atomicAdd` on a half-precision type.

## What it does
Finds calls on `half`, `bfloat16` and their pairs, unless the project has its own overload.

## Why is this bad?
For these types HIP has only `unsafeAtomicAdd`.

## Fix
`rocm_compat.h` supplies the overloads.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from kernelwright.base.checks import Code
from kernelwright.port.code.file import File
from kernelwright.port.code.program import Program
from kernelwright.port.code.syntax import arguments, call_of, part, text
from kernelwright.port.model import Problem

_HALF2 = "#include <cuda_fp16.h>\n__global__ void k(half2* sum, half2 v) { atomicAdd(sum + 1, v); }"
_CAST = (
    "#include <cuda_bf16.h>\n"
    "__global__ void k(void* p, __nv_bfloat162 v) { atomicAdd((__nv_bfloat162*)p, v); }"
)

FIXED = (
    (_HALF2, _HALF2),
    (_CAST, _CAST),
)
FINE = (
    "__global__ void k(float* sum) { atomicAdd(sum, 1.f); }",
    "#include <cuda_fp16.h>\n#ifdef USE_ROCM\n__device__ void atomicAdd(half* sum, half v) {}\n#endif\n"
    "__global__ void k(half* sum) { atomicAdd(sum, *sum); }",
)

_TYPE = re.compile(r"\b(?:__)?(?:nv_|hip_)?(half2?|bfloat162?)\b")


def find(program: Program) -> Iterator[Problem]:
    calls = []
    overloads: dict[str, set[File]] = {}
    for file, name in program.mentions("atomicAdd"):
        if parameters := part(name.parent, "parameters"):
            overloads.setdefault("".join(_TYPE.findall(text(parameters))[:1]), set()).add(file)
        elif given := arguments(call_of(name)):
            calls += [
                (file, name, found) for found in _TYPE.findall(program.type_of(file, given[0]))
            ]
    for file, name, type_name in calls:
        if file.companions.isdisjoint(overloads.get(type_name, ())):
            cause = f"HIP has no atomicAdd for {type_name}."
            fix = "On ROCm call unsafeAtomicAdd, which is right for torch's tensors."
            needs = ("atomic_add_half" if "half" in type_name else "atomic_add_bfloat16",)
            yield file.problem(name, Code.HIP_DIFFERS, cause, fix, breaks_build=True, needs=needs)
