"""The `#if`s at which ROCm goes another way than CUDA, though the project did not say so."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from kernelwright.port.code.conditions import CUDA_MACRO, WhatIf, names_rocm
from kernelwright.port.code.file import File, Function
from kernelwright.port.code.preprocess import Branch, Chain
from kernelwright.port.guards.index import SymbolIndex
from kernelwright.port.guards.regions import DEVICE, HOST, Region, function_around

# What only the older GPUs get is a workaround, which ROCm does not miss.
CURRENT_GPUS = (WhatIf.SM_80, WhatIf.SM_90, WhatIf.SM_100, WhatIf.SM_120)
OLDER_GPUS = (WhatIf.SM_75, WhatIf.SM_52)
_DEVICE_LAMBDA = re.compile(rb"\]\s*(__host__|__device__|\w*LAMBDA)")


@dataclass(frozen=True)
class Fork:
    """One pass of CUDA's and the matching one of ROCm's take different branches, or one none."""

    file: File
    chain: Chain
    what_if: WhatIf
    cuda: Branch | None
    rocm: Branch | None
    # The function in whose body the `#if` lies.
    function: Function | None

    @property
    def rocm_pass(self) -> int:
        return HOST if self.what_if is WhatIf.CUDA_HOST else DEVICE

    @property
    def branch(self) -> Branch:
        """The one whose condition parts them."""
        return next(each for each in self.chain.branches if each in (self.cuda, self.rocm))

    @cached_property
    def cuda_region(self) -> Region:
        return self._region(self.cuda, self.what_if)

    @cached_property
    def rocm_region(self) -> Region:
        return self._region(self.rocm, self.rocm_pass)

    @property
    def is_in_device_function(self) -> bool:
        head = self.function.head if self.function else ""
        return "__global__" in head or ("__device__" in head and "__host__" not in head)

    @property
    def takes_host_branch(self) -> bool:
        """Whether an AMD GPU runs what CUDA runs on the host alone."""
        gpus = (each for each in (*CURRENT_GPUS, *OLDER_GPUS) if self.reads(each))
        is_hosts = self.reads(WhatIf.CUDA_HOST) and self.taken_by(WhatIf.CUDA_HOST) is self.rocm
        return is_hosts and all(self.taken_by(gpu) is not self.rocm for gpu in gpus)

    def is_decided_otherwise(self, branch: Branch) -> bool:
        return branch.verdicts[self.what_if] != branch.verdicts[_table_of(self.rocm_pass)]

    def reads(self, what_if: WhatIf) -> bool:
        return self.file.is_read_in(what_if, self.chain.start)

    def taken_by(self, what_if: WhatIf) -> Branch | None:
        return _first_to_hold(self.chain.branches, what_if)

    def _region(self, branch: Branch | None, compiler_pass: WhatIf | int) -> Region:
        start, end = (branch.directive.end, branch.end) if branch else (self.chain.end,) * 2
        return Region(self.file, start, end, compiler_pass)


def guards(index: SymbolIndex) -> Iterator[list[Fork]]:
    """For each `#if` that depends on a macro of CUDA's and on none of ROCm's, its forks."""
    for file in index.program.files:
        # A file that tells kernel-builder's backends apart, ROCm among them, means what it says.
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
    ours = _table_of(rocm_pass)
    for index, branch in enumerate(chain.branches):
        on_cuda, on_rocm = branch.verdicts[what_if], branch.verdicts[ours]
        if on_cuda != on_rocm:
            # Where one of them cannot be told, they may part.
            is_cudas = on_cuda is True or on_rocm is False
            later = chain.branches[index + 1 :]
            other = _first_to_hold(later, ours if is_cudas else what_if)
            cuda, rocm = (branch, other) if is_cudas else (other, branch)
            return Fork(file, chain, what_if, cuda, rocm, function_around(file, chain.start))
        if on_cuda:
            break
    return None


def _table_of(rocm_pass: int) -> int:
    """Where a branch has its verdict for one of ROCm's passes."""
    return len(WhatIf) if rocm_pass == HOST else DEVICE


def _first_to_hold(branches: Sequence[Branch], table: int) -> Branch | None:
    return next((each for each in branches if each.verdicts[table] is not False), None)


def cuda_macro_behind(index: SymbolIndex, macro: str) -> str | None:
    """The macro of CUDA's that this one is, or depends on."""
    return min(_cuda_macros(index, index.origins(macro)), default=None)


def _cuda_macros(index: SymbolIndex, names: Iterable[str]) -> list[str]:
    from_script = index.program.platform.cuda_only_macros
    return [name for name in names if CUDA_MACRO.fullmatch(name) or name in from_script]


def _forks(file: File, chain: Chain) -> Iterator[Fork]:
    """One for each pair of branches, the most usual GPU's first."""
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
    # A macro that writes the whole head may write `__global__`.
    return function.is_for_host and not (has_lambda or function.name.isupper())
