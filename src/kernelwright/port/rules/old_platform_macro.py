"""A test for ROCm by `__HIP_PLATFORM_HCC__`, which nothing has defined since ROCm 6."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kernelwright.checks import Code
from kernelwright.port.code.conditions import holds
from kernelwright.port.code.program import Program
from kernelwright.port.model import Edit, Problem

FIXED = (
    (
        "#ifdef __HIP_PLATFORM_HCC__\n#define LANES 64\n#endif",
        "#ifdef __HIP_PLATFORM_AMD__\n#define LANES 64\n#endif",
    ),
)
FINE = ("#if defined(__HIP_PLATFORM_HCC__) || defined(__HIP_PLATFORM_AMD__)\n#endif",)

_OLD, _NEW = "__HIP_PLATFORM_HCC__", "__HIP_PLATFORM_AMD__"


def find(program: Program) -> Iterator[Problem]:
    cause = f"Nothing has defined {_OLD} since ROCm 6, so ROCm takes CUDA's side of this `#if`."
    for file in program.files:
        for branch in (branch for chain in file.outline.chains for branch in chain.branches):
            start = file.outline.code.find(
                _OLD.encode(), branch.directive.rest, branch.directive.end
            )
            # The project's flags may define it after all.
            is_undefined = start >= 0 and holds(branch.condition, {}) == branch.on_rocm
            if is_undefined and not re.search(f"{_NEW}|ROCM", branch.condition):
                edit = Edit(start, start + len(_OLD), _NEW)
                yield file.problem(start, Code.ARCH_GUARD, cause, f"Test {_NEW}.", edit)
