"""A CUDA header that hipify does not translate.

## What it does
Compares each `#include` with the installed hipify's list, and with a table of CUDA's headers.

## Why is this bad?
ROCm has no header of that name, so the file does not compile.

## Fix
Includes HIP's counterpart on ROCm, or leaves the header out where HIP needs none.
"""

from __future__ import annotations

from collections.abc import Iterator

from kernelwright.base.checks import Code
from kernelwright.knowledge import cuda_names
from kernelwright.port.code.file import File
from kernelwright.port.code.preprocess import Include
from kernelwright.port.code.program import Program
from kernelwright.port.model import Edit, Problem

FIXED = (
    (
        '#include "device_launch_parameters.h"  // threadIdx\nint a;',
        '#ifndef USE_ROCM\n#include "device_launch_parameters.h"  // threadIdx\n#endif\nint a;',
    ),
    (
        "#include <cub/warp/warp_scan.cuh>",
        "#ifdef USE_ROCM\n#include <hipcub/hipcub.hpp>\n#else\n#include <cub/warp/warp_scan.cuh>\n#endif",
    ),
)
LEFT = ("#include <mma.h>", "#include <cutlass/gemm/device/gemm.h>")
FINE = ("#include <cuda_runtime.h>\n#include <cub/cub.cuh>", "// #include <mma.h>")

# What this one declares is found where it is used.
_FOUND_BY_USE = "cooperative_groups/reduce.h"


def find(program: Program) -> Iterator[Problem]:
    renames = program.platform.renames
    for file, include in program.includes():
        name, place = include.name, include.directive.start
        counterpart = "" if name == _FOUND_BY_USE else cuda_names.hip_header(name)
        workaround = cuda_names.header_workaround(name)
        is_translated = name in renames if renames is not None else counterpart and name
        if is_translated or (name == "cuda.h" and not include.is_quoted):
            continue
        if counterpart:
            cause = f"hipify does not translate the include of <{name}>."
            fix = f"Include <{counterpart}> instead under `#ifdef USE_ROCM`."
            edits = _only_for_cuda(
                file, include, f"#ifdef USE_ROCM\n#include <{counterpart}>\n#else\n"
            )
            yield file.problem(place, Code.HIPIFY_MISS, cause, fix, *edits, breaks_build=True)
        elif counterpart == "" or workaround:
            cause = f"<{name}> exists only for CUDA."
            edits = _only_for_cuda(file, include, "#ifndef USE_ROCM\n") if counterpart == "" else []
            fix = f"Put it under `#ifndef USE_ROCM`. {'' if edits else workaround}".strip()
            yield file.problem(place, Code.CUDA_ONLY, cause, fix, *edits, breaks_build=True)


def _only_for_cuda(file: File, include: Include, opening: str) -> list[Edit]:
    start, end = file.line_start(include.directive.start), include.directive.end
    return [Edit(start, start, opening), Edit(end, end, "\n#endif")]
