"""Code that fails without CUDA's toolkit: it runs nvcc, or uses CUDA_HOME or CUDA's version."""

from __future__ import annotations

from collections.abc import Iterator

from kernelwright.checks import Code
from kernelwright.port.model import Problem
from kernelwright.port.scripts.model import Examples, Script
from kernelwright.port.scripts.rules.prebuilt_wheel import cuda_downloads
from kernelwright.port.scripts.skipping import plan_for

_SKIP = "Skip it when `torch.version.hip` is set."
_CHOOSE = (
    "When `torch.version.hip` is set, skip it and choose what ROCm needs in place of its result. "
    "ROCm's folder is cpp_extension.ROCM_HOME."
)


def find(script: Script) -> Iterator[Problem]:
    plan = plan_for(script)
    downloads = set(cuda_downloads(script))
    for node, what in plan.failures.items():
        if downloads.isdisjoint(script.tree.lineage(node)):
            changes = plan.skip_failure(node)
            cause = f"This fails on ROCm: it {what}."
            fix = _SKIP if changes else _CHOOSE
            yield script.problem(node, Code.CUDA_DETECTION, cause, fix, changes)


EXAMPLES: Examples = ()
