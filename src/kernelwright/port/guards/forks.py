"""Finds forks: `#if`s at which ROCm takes another branch than CUDA, though they never test for ROCm."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from kernelwright.port.code.conditions import CUDA_MACRO, WhatIf, names_rocm
from kernelwright.port.code.file import File, Function
from kernelwright.port.code.preprocess import DEVICE, HOST, Branch, Chain
from kernelwright.port.guards.index import SymbolIndex
from kernelwright.port.guards.regions import Region, function_around

# Code for older GPUs alone is a workaround, which ROCm does not need.
CURRENT_GPUS = (WhatIf.SM_80, WhatIf.SM_90, WhatIf.SM_100, WhatIf.SM_120)
OLDER_GPUS = (WhatIf.SM_75, WhatIf.SM_52)
_DEVICE_LAMBDA = re.compile(rb"\]\s*(__host__|__device__|\w*LAMBDA)")


@dataclass(frozen=True)
class Fork:
    """An `#if` at which an nvcc pass and the matching hipcc pass differ. A branch is None if none holds."""

    file: File
    chain: Chain
    what_if: WhatIf
    cuda: Branch | None
    rocm: Branch | None
    # The function that contains the `#if`.
    function: Function | None

    @property
    def rocm_pass(self) -> int:
        return HOST if self.what_if is WhatIf.CUDA_HOST else DEVICE

    @property
    def branch(self) -> Branch:
        """The first branch that only one of the two passes takes."""
        return next(each for each in self.chain.branches if each in (self.cuda, self.rocm))

    @cached_property
    def cuda_side(self) -> Region:
        return self._region(self.cuda, self.what_if)

    @cached_property
    def rocm_side(self) -> Region:
        return self._region(self.rocm, self.rocm_pass)

    @property
    def is_in_device_function(self) -> bool:
        head = self.function.head if self.function else ""
        return "__global__" in head or ("__device__" in head and "__host__" not in head)

    @property
    def takes_host_branch(self) -> bool:
        """Whether an AMD GPU runs the branch that CUDA uses only on the host."""
        gpus = (each for each in (*CURRENT_GPUS, *OLDER_GPUS) if self.reads(each))
        is_on_host = self.reads(WhatIf.CUDA_HOST) and self.taken_by(WhatIf.CUDA_HOST) is self.rocm
        return is_on_host and all(self.taken_by(gpu) is not self.rocm for gpu in gpus)

    def differs_at(self, branch: Branch) -> bool:
        return branch.verdicts[self.what_if] != branch.verdicts[self.rocm_pass]

    def reads(self, what_if: WhatIf) -> bool:
        return self.file.is_read_in(what_if, self.chain.start)

    def taken_by(self, what_if: WhatIf) -> Branch | None:
        return _first_true(self.chain.branches, what_if)

    def _region(self, branch: Branch | None, compiler_pass: int) -> Region:
        start, end = (branch.directive.end, branch.end) if branch else (self.chain.end,) * 2
        return Region(self.file, start, end, compiler_pass)


def guards(index: SymbolIndex) -> Iterator[list[Fork]]:
    """The forks of each `#if` that depends on a CUDA macro and on no ROCm macro."""
    for file in index.program.files:
        # A file that tests kernel-builder's ROCM_KERNEL too uses CUDA_KERNEL on purpose.
        chosen = {"CUDA_KERNEL"} if b"ROCM_KERNEL" in file.outline.code else set()
        for chain in file.outline.chains:
            origins = index.origins_of(chain) - chosen
            is_guard = bool(_cuda_macros(index, origins)) and not any(map(names_rocm, origins))
            if is_guard and (forks := list(_forks(file, chain))):
                yield forks


def fork_at(file: File, chain: Chain, what_if: WhatIf) -> Fork | None:
    rocm_pass = HOST if what_if is WhatIf.CUDA_HOST else DEVICE
    if not file.is_read_in(what_if, chain.start) or file.passes_at(chain.start)[rocm_pass] is False:
        return None
    for index, branch in enumerate(chain.branches):
        on_cuda, on_rocm = branch.verdicts[what_if], branch.verdicts[rocm_pass]
        if on_cuda != on_rocm:
            # An unknown verdict counts as different.
            is_cuda_branch = on_cuda is True or on_rocm is False
            later = chain.branches[index + 1 :]
            other = _first_true(later, rocm_pass if is_cuda_branch else what_if)
            cuda, rocm = (branch, other) if is_cuda_branch else (other, branch)
            return Fork(file, chain, what_if, cuda, rocm, function_around(file, chain.start))
        if on_cuda:
            break
    return None


def _first_true(branches: Sequence[Branch], compiler_pass: int) -> Branch | None:
    return next((each for each in branches if each.verdicts[compiler_pass] is not False), None)


def cuda_macro_behind(index: SymbolIndex, macro: str) -> str | None:
    """The CUDA macro that this macro is, or depends on."""
    return min(_cuda_macros(index, index.origins(macro)), default=None)


def _cuda_macros(index: SymbolIndex, names: Iterable[str]) -> list[str]:
    from_script = index.program.platform.cuda_only_macros
    return [name for name in names if CUDA_MACRO.fullmatch(name) or name in from_script]


def _forks(file: File, chain: Chain) -> Iterator[Fork]:
    """One fork for each distinct pair of branches, starting with the most common GPU."""
    function = function_around(file, chain.start)
    runs_on_gpu = file.on_device and not (function and _is_for_host(file, function))
    seen = set()
    for what_if in (*(CURRENT_GPUS + OLDER_GPUS if runs_on_gpu else ()), WhatIf.CUDA_HOST):
        fork = fork_at(file, chain, what_if)
        if fork is None or (what_if is WhatIf.CUDA_HOST and fork.is_in_device_function):
            continue
        if (pair := (fork.cuda, fork.rocm, what_if in OLDER_GPUS)) not in seen:
            seen.add(pair)
            yield fork


@lru_cache(maxsize=16)
def _is_for_host(file: File, function: Function) -> bool:
    has_lambda = _DEVICE_LAMBDA.search(file.plain, function.start, function.end)
    # A macro that expands to the whole signature may include `__global__`.
    return function.is_for_host and not (has_lambda or function.name.isupper())
