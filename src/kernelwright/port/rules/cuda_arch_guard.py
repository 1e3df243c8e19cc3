"""An `#if` on `__CUDA_ARCH__`, `CUDA_VERSION` or the like that leaves out work on ROCm.

## What it does
Compares the branch that ROCm takes with CUDA's. A real fallback is not reported.

## Why is this bad?
hipcc defines none of these macros, so a kernel may compile and then do nothing.

## Fix
Extends the condition to ROCm, if HIP has every name and header in CUDA's branch.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from kernelwright.base.checks import Code
from kernelwright.port.code.conditions import WhatIf, names_in
from kernelwright.port.code.program import Program
from kernelwright.port.guards import portable
from kernelwright.port.guards.forks import OLDER_GPUS, Fork, cuda_macro_behind, guards
from kernelwright.port.guards.index import SymbolIndex
from kernelwright.port.guards.losses import BranchComparison, WorkLoss
from kernelwright.port.guards.regions import Region, macros_in
from kernelwright.port.guards.rewrite import edits_for, macro_for
from kernelwright.port.model import Listed, Problem

_KERNEL = "__global__ void k(int* x) {{\n{}\n}}".format
_ADD = (
    "__host__ __device__ void add(int* x) {{\n{}\natomicAdd(x, 1);\n#else\n*x += 1;\n#endif\n}}"
).format
_HALF = (
    "#include <cuda_fp16.h>\ntemplate <typename T> __global__ void k(T* x) {{\n"
    "{}\natomicAdd(x, x[1]);\n#endif\n}}\ntemplate __global__ void k(__half*);"
).format
_CLEAR = "void clear(int* x) {{\n{}\ncudaMemset(x, 0, 4);\n#endif\n}}".format

FIXED = (
    (
        _KERNEL("#if __CUDA_ARCH__ >= 700  // Volta\n*x = 1;\n#endif"),
        _KERNEL("#if __CUDA_ARCH__ >= 700 || defined(USE_ROCM)  // Volta\n*x = 1;\n#endif"),
    ),
    (
        _KERNEL("#ifdef __CUDA_ARCH__\n*x = 1;\n#else\nassert(0);\n#endif"),
        _KERNEL(
            "#if defined(__CUDA_ARCH__) || defined(USE_ROCM)\n*x = 1;\n#else\nassert(0);\n#endif"
        ),
    ),
    (
        _KERNEL("#if __CUDA_ARCH__ < 600\nreturn;\n#endif\n*x = 1;"),
        _KERNEL("#if !defined(USE_ROCM) && (__CUDA_ARCH__ < 600)\nreturn;\n#endif\n*x = 1;"),
    ),
    (
        _ADD("#ifdef __CUDA_ARCH__"),
        _ADD("#if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__)"),
    ),
    (_HALF("#if __CUDA_ARCH__ >= 700"), _HALF("#if __CUDA_ARCH__ >= 700 || defined(USE_ROCM)")),
    (
        _CLEAR("#if CUDART_VERSION >= 11000"),
        _CLEAR("#if CUDART_VERSION >= 11000 || defined(USE_ROCM)"),
    ),
)
LEFT = (
    _KERNEL('#if __CUDA_ARCH__ >= 800\nasm("mov.u32 %0, %%smid;" : "=r"(*x));\n#endif'),
    _KERNEL("#if __CUDA_ARCH__ >= 610\n*x = __dp4a(*x, *x, 0);\n#else\nassert(false);\n#endif"),
)
FINE = (
    "__host__ __device__ void check(int n) {\n#ifdef __CUDA_ARCH__\n"
    "assert(threadIdx.x < n);\n#else\nassert(n);\n#endif\n}",
    _KERNEL("#if __CUDA_ARCH__ >= 700\n*x = 1;\n#else\n*x = 2;\n#endif"),
    _KERNEL("#if __CUDA_ARCH__ >= 700\n__nanosleep(20);\n#endif\n*x = 1;"),
    _KERNEL("#if __CUDA_ARCH__ >= 700\nif (*x == 0) { *x = 1; return; }\n#endif\n*x += 1;"),
    _KERNEL("#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800\nreturn;\n#endif\n*x = 1;"),
    _KERNEL("#if !defined(USE_ROCM) && __CUDA_ARCH__ >= 800\n*x = 1;\n#endif"),
)


@dataclass(frozen=True)
class _SwitchCheck:
    """Checks whether ROCm can safely be switched to CUDA's branch of a fork."""

    index: SymbolIndex
    # Every fork of the program.
    forks: Sequence[Fork]

    def obstacle(self, fork: Fork, loss: WorkLoss) -> str | None:
        """Describe what prevents the switch, or return None."""
        regions = [fork.cuda_side]
        for region in (fork.cuda_side, fork.rocm_side):
            if region.code.count("{") != region.code.count("}"):
                return "a brace that is matched under another `#if`"
            for macro in macros_in(region.file, region.start, region.end):
                if macro.name in self.index.tested:
                    return f"a definition of {macro.name}, which decides another `#if`"
        if loss is WorkLoss.RETURNS_EARLY and fork.function:
            # Code after a `return` or a trap is dropped before its errors show, so check that too.
            end = max(fork.function.end, fork.chain.end)
            regions.append(Region(fork.file, fork.chain.end, end, fork.rocm_pass))
        return portable.obstacle(self.index, regions, self._hidden)

    @cached_property
    def _hidden(self) -> frozenset[str]:
        """The functions and macros that a guard defines for CUDA and not for ROCm."""
        hidden: set[str] = set()
        for fork in self.forks:
            if not fork.function and fork.what_if not in OLDER_GPUS:
                names = {each.name for each in fork.cuda_side.definitions}
                hidden |= names - {each.name for each in fork.rocm_side.definitions}
        return frozenset(hidden)


def find(program: Program) -> Iterator[Problem]:
    index = SymbolIndex(program)
    found = list(guards(index))
    switch_check = _SwitchCheck(index, [fork for forks in found for fork in forks])
    for forks in found:
        current = [each for each in forks if each.what_if not in OLDER_GPUS]
        losses = (
            (fork, loss) for fork in current if (loss := BranchComparison(index, fork).loss())
        )
        if lost := next(losses, None):
            yield _problem(switch_check, *lost, forks)
        elif current:
            yield from _for_the_same_results(switch_check, current[0])


def _problem(
    switch_check: _SwitchCheck, fork: Fork, loss: WorkLoss, forks: Sequence[Fork]
) -> Problem:
    """If CUDA's usual branch does not compile for ROCm, that for another GPU may."""
    index, file, place = switch_check.index, fork.file, fork.branch.directive.start
    name, macro = _macros_behind(index, fork)
    through = "" if macro == name else f", on which {name} depends"
    if macro in index.program.platform.cuda_only_macros:
        cause = f"The build script defines {macro} for CUDA alone{through}, so ROCm {loss.value}."
        fix = "Define it for ROCm too. If the code is for NVIDIA alone, test `torch.version.hip` there."
        return file.problem(place, Code.ARCH_GUARD, cause, fix)
    cause = f"hipcc never defines {macro}{through}, so ROCm {loss.value}."
    same_pass = (each for each in forks if each.rocm_pass == fork.rocm_pass)
    others = (each for each in same_pass if BranchComparison(index, each).does_work(each.cuda_side))
    breaks_build = loss in (WorkLoss.ERROR, WorkLoss.REDEFINES)
    for each in (fork, *others):
        if not switch_check.obstacle(each, loss) and (edits := edits_for(index, each)):
            fix = f"Test {macro_for(each)} too, so that ROCm takes CUDA's branch."
            needs = portable.parts_needed(index, [each.cuda_side])
            return file.problem(
                place, Code.ARCH_GUARD, cause, fix, *edits, breaks_build=breaks_build, needs=needs
            )
    fix = f"Write a branch for AMD GPUs, under `defined({macro_for(fork)})`."
    if obstacle := switch_check.obstacle(fork, loss):
        fix += f" CUDA's is not known to compile there: it has {obstacle}."
    return file.problem(place, Code.ARCH_GUARD, cause, fix, breaks_build=breaks_build)


def _for_the_same_results(switch_check: _SwitchCheck, fork: Fork) -> Iterator[Problem]:
    """A host's branch that only computes is a fallback, but the GPU's own is closer to CUDA."""
    is_gpus = fork.function and fork.what_if is not WhatIf.CUDA_HOST and fork.takes_host_branch
    if is_gpus and fork.cuda and fork.rocm:
        problem = _problem(switch_check, fork, WorkLoss.HOST_BRANCH, ())
        if problem.edits:
            yield replace(problem, listed=Listed.NEVER)


def _macros_behind(index: SymbolIndex, fork: Fork) -> tuple[str, str]:
    """The macro that is tested, and the one of CUDA's that this is or depends on."""
    tested = (*names_in(fork.branch.condition), *fork.chain.tested)
    return next((each, macro) for each in tested if (macro := cuda_macro_behind(index, each)))
