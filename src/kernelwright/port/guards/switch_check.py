"""Checks whether ROCm can safely be switched to CUDA's branch of a fork."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from kernelwright.port.guards import portable
from kernelwright.port.guards.forks import OLDER_GPUS, Fork
from kernelwright.port.guards.index import SymbolIndex
from kernelwright.port.guards.losses import WorkLoss
from kernelwright.port.guards.regions import Region, macros_in


@dataclass(frozen=True)
class SwitchCheck:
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
