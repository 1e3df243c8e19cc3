"""An OCP fp8 type in a kernel for a target that converts only FNUZ fp8.

## What it does
Finds `__hip_fp8_e4m3`, `__nv_fp8_e4m3` and their relatives in device code for gfx942.

## Why is this bad?
The encodings differ: the same byte has half the value in FNUZ.
"""

from __future__ import annotations

from collections.abc import Iterator

from kernelwright.base.checks import Code
from kernelwright.knowledge.gpu_targets import FP8_FNUZ, has_feature
from kernelwright.port.code.preprocess import HOST
from kernelwright.port.code.program import Program
from kernelwright.port.code.syntax import text
from kernelwright.port.model import Problem

_FP8 = "#include <hip/hip_fp8.h>\n"

LEFT = (_FP8 + "__device__ float f(__hip_fp8_e4m3 v) { return float(v); }",)
FINE = (
    _FP8 + "__device__ float f(__hip_fp8_e4m3_fnuz v) { return float(v); }",
    _FP8 + "#ifdef __gfx950__\n__device__ float f(__hip_fp8_e4m3 v) { return float(v); }\n#endif",
    _FP8
    + "#if HIP_FP8_TYPE_OCP\n__device__ float f(__hip_fp8_e4m3 v) { return float(v); }\n#endif",
)


def find(program: Program) -> Iterator[Problem]:
    archs = [arch.partition(":")[0] for arch in program.platform.archs]
    arch = next((each for each in archs if has_feature(each, FP8_FNUZ)), None)
    if arch is None:
        return
    fix = (
        "There use the type that ends in `_fnuz`, with tensors of `float8_e4m3fnuz` or "
        "`float8_e5m2fnuz` and scales to match. The same byte is half the value in FNUZ."
    )
    for file, name in program.mentions(r"__(hip|nv)_fp8(x[24])?_e(4m3|5m2)"):
        function = file.function_at(name)
        is_compiled = file.passes_at(name.start_byte)[HOST + 1 + archs.index(arch)]
        if is_compiled and function.node and not function.is_for_host:
            cause = (
                f"{text(name)} is OCP's fp8. {arch} converts only FNUZ, which is another encoding."
            )
            yield file.problem(name, Code.FP8_ENCODING, cause, fix)
