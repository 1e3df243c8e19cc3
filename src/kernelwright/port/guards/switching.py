"""Whether ROCm can safely be sent down CUDA's branch of a fork."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from kernelwright.port.guards import portable
from kernelwright.port.guards.arms import Arm, macros_in
from kernelwright.port.guards.forks import OLDER_GPUS, Fork
from kernelwright.port.guards.index import Index
from kernelwright.port.guards.losses import Loss


@dataclass(frozen=True)
class Switching:
    index: Index
    # All of the program's.
    forks: Sequence[Fork]

    def obstacle(self, fork: Fork, loss: Loss) -> str | None:
        """What stands against it, in words."""
        arms = [fork.cuda_arm]
        for arm in (fork.cuda_arm, fork.rocm_arm):
            if arm.code.count("{") != arm.code.count("}"):
                return "a brace that is matched under another `#if`"
            for macro in macros_in(arm.file, arm.start, arm.end):
                if macro.name in self.index.tested:
                    return f"a definition of {macro.name}, which decides another `#if`"
        if loss is Loss.GIVES_UP and fork.function:
            # The compiler drops what follows a `return` or a trap, before it can object to it.
            end = max(fork.function.end, fork.chain.end)
            arms.append(Arm(fork.file, fork.chain.end, end, fork.rocm_pass))
        return portable.obstacle(self.index, arms, self._hidden)

    @cached_property
    def _hidden(self) -> frozenset[str]:
        """The functions and macros that CUDA has under a guard, and ROCm's branch has not."""
        hidden: set[str] = set()
        for fork in self.forks:
            if not fork.function and fork.what_if not in OLDER_GPUS:
                names = {each.name for each in fork.cuda_arm.definitions}
                hidden |= names - {each.name for each in fork.rocm_arm.definitions}
        return frozenset(hidden)
