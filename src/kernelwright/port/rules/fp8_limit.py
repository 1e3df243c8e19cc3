"""The largest value of OCP fp8, 448, beside a conversion to FNUZ fp8.

## What it does
Finds 448 in a function that uses FNUZ e4m3, and neither 240 nor 224.

## Why is this bad?
FNUZ e4m3 ends at 240, so values that are scaled to 448 saturate.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from kernelwright.base.checks import Code
from kernelwright.port.code.program import Program
from kernelwright.port.model import Problem

_FP8 = "#include <hip/hip_fp8.h>\n"

LEFT = (
    _FP8 + "__device__ auto f(float v) { return __hip_fp8_e4m3_fnuz(fminf(v, 448.f)); }",
    _FP8 + "constexpr float kMost = 448.0f;\n"
    "__device__ auto f(float v) {\n"
    "return __hip_cvt_float_to_fp8(v * kMost, __HIP_SATFINITE, __HIP_E4M3_FNUZ); }",
)
FINE = (
    _FP8 + "__device__ auto f(float v) { return __hip_fp8_e4m3_fnuz(fminf(v, 240.f)); }",
    "enum Type { kFloat8_e4m3fnuz };\n"
    "float most(Type type) { return type == kFloat8_e4m3fnuz ? 224.f : 448.f; }",
)

_NUMBER_OR_NAME = re.compile(rb"\b\w[\w.]*")


def find(program: Program) -> Iterator[Problem]:
    cause = "448 is the largest value of OCP's fp8 e4m3. This code uses FNUZ, which ends at 240."
    fix = "Scale to 240, and hand the bytes to torch as `float8_e4m3fnuz`: its bias differs too."
    users = {f.function_at(name): f for f, name in program.mentions(r"(?i)\w*e4m3_?fnuz\w*")}
    for function, file in users.items():
        if function is not file.outside:
            tokens = _NUMBER_OR_NAME.finditer(file.with_macros, function.start, function.end)
            nodes = filter(None, (file.node_at(*token.span()) for token in tokens))
            places = {program.value(file, node): node for node in nodes}
            if 448 in places and places.keys().isdisjoint((224, 240)):
                yield file.problem(places[448], Code.FP8_ENCODING, cause, fix)
