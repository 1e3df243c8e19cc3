"""A maths function in host code that HIP has only for the device.

## What it does
Finds `rsqrtf`, `erfinvf` and the like in functions that run on the host.

## Why is this bad?
nvcc has host versions of them, and hipcc does not.

## Fix
`rocm_compat.h` supplies `rsqrt` and `rsqrtf`.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache

from kernelwright.base.checks import Code
from kernelwright.knowledge import cuda_names
from kernelwright.port.code.file import File, Function
from kernelwright.port.code.program import Program
from kernelwright.port.code.syntax import arguments, call_of, text, whole_name
from kernelwright.port.model import Problem

_ON_HOST = "#include <cuda_runtime.h>\nfloat f(float x) { return rsqrtf(x) + rsqrt(2.0); }"

FIXED = ((_ON_HOST, _ON_HOST),)
LEFT = ("float f(float x) { return erfinvf(x); }",)
FINE = (
    "__device__ float f(float x) { return rsqrtf(x); }",
    "#define DEVICE __device__\nDEVICE float f(float x) { return rsqrtf(x); }",
    "#include <ATen/core/Tensor.h>\n#include <ATen/ops/rsqrt.h>\n"
    "void f(at::Tensor x) { x.rsqrt(); at::rsqrt(x); rsqrt(x); }",
    "template <typename F> void each(F) {}\n"
    "void f() { each([] __device__(float x) { return rsqrtf(x); }); }",
)

_LAMBDA = re.compile(rb"[(,=]\s*\[")


def find(program: Program) -> Iterator[Problem]:
    # The parser knows too few of the forms of a lambda, so look for its `[...]`.
    @cache
    def first_lambda(file: File, function: Function) -> int:
        opening = _LAMBDA.search(file.with_macros, function.start, function.end)
        return opening.start() if opening else function.end

    for file, name in program.uses(cuda_names.is_device_only):
        given = arguments(call_of(name))
        if not (file.on_device and given and whole_name(name) == name):
            continue
        function = file.function_at(name)
        in_lambda = first_lambda(file, function) < name.start_byte
        # ATen has functions of these names for tensors.
        is_atens = "Tensor" in program.type_of(file, given[0])
        if not function.is_for_host or in_lambda or is_atens:
            continue
        cause = f"HIP has {text(name)} for the device only, and this is host code."
        is_rsqrt = text(name) in ("rsqrt", "rsqrtf")
        fix = (
            "Write `1.f / sqrtf(x)`." if is_rsqrt else "Compute it with <cmath>, or in the kernel."
        )
        needs = ("host_rsqrt",) if is_rsqrt else ()
        yield file.problem(name, Code.HIP_DIFFERS, cause, fix, breaks_build=True, needs=needs)
