"""Follows a source's first directives through the project's own headers, up to its first code.

Conditions are copied, for the compiler to decide. The source's own directives run again after the
precompiled ones, so the walk ends where that could take another branch.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from kernelwright.base.graphs import reachable
from kernelwright.builder.pch.syntax import (
    IDENTIFIER,
    Files,
    Installed,
    Item,
    MacroChange,
    Own,
)

# The walk ends at this depth of includes and conditions.
_MAX_DEPTH = 100
# The headers that cost a compile ten seconds or more. The larger the number, the more they hold.
HEAVY = {
    **dict.fromkeys(("torch/extension.h", "torch/python.h", "torch/torch.h"), 5),
    "torch/all.h": 4,
    "torch/script.h": 3,
    **dict.fromkeys(("ATen/ATen.h", "torch/types.h", "torch/serialize/tensor.h"), 2),
    **dict.fromkeys(("ATen/Functions.h", "ATen/cuda/CUDAContext.h", "ATen/hip/HIPContext.h"), 1),
    **dict.fromkeys(("ATen/Tensor.h", "ATen/core/Tensor.h", "torch/library.h"), 0),
}
_DEPENDS_ON_ITS_PLACE = re.compile(r"__has_(include|embed)\w*|__(LINE|COUNTER|INCLUDE_LEVEL)__")


@dataclass(slots=True)
class Block:
    """One directive, or one whole `#if` that is in no other."""

    lines: list[str] = field(default_factory=list)
    includes: list[str] = field(default_factory=list)
    # The macros that its conditions depend on.
    asked: set[str] = field(default_factory=set)


def blocks_of(files: Files, source: str, flags: Sequence[str]) -> tuple[list[Block], list[str]]:
    """A source's preamble, and the include guards that were left out of it."""
    walk = _PreambleWalk(files, set(IDENTIFIER.findall(" ".join(flags).replace("-D", " "))))
    for flag in flags:
        name, _, value = flag.removeprefix("-D").partition("=")
        walk.values.setdefault(name.partition("(")[0], set()).update(IDENTIFIER.findall(value))
    if path := files.resolver.files.file(files.build_folder, source):
        walk.enter(path, 0)
    return walk.blocks, list(walk.guards)


@dataclass
class _PreambleWalk:
    """Each method that returns a bool says whether the walk may go on."""

    files: Files
    in_flags: set[str]
    blocks: list[Block] = field(default_factory=list)
    guards: dict[str, None] = field(default_factory=dict)
    # For each of the project's macros, the names in its values.
    values: dict[str, set[str]] = field(default_factory=dict)
    asked: set[str] = field(default_factory=set)
    # The branches that the walk is in, and those that it was in when it entered each header.
    branches: tuple[object, ...] = ()
    entered: dict[str, tuple[object, ...]] = field(default_factory=dict)
    has_heavy: bool = False

    def enter(self, path: str, depth: int) -> bool:
        items, guard, is_included_once, real_path = self.files.preamble_of(path)
        if (earlier := self.entered.get(real_path)) is not None:
            # After a branch has ended, it is not known whether its includes took place.
            return is_included_once and self.branches[: len(earlier)] == earlier
        if guard and any(guard in names for names in (self.in_flags, self.guards, self.values)):
            return False
        if guard:
            self.guards[guard] = None
        self.entered[real_path] = self.branches
        return self._take_all(items, depth + 1)

    def _take_all(self, items: Iterable[Item], depth: int) -> bool:
        return depth <= _MAX_DEPTH and all(self._take(item, depth) for item in items)

    def _take(self, item: Item, depth: int) -> bool:
        # This runs for each header of each source, and `match` would be slower.
        if isinstance(item, Own):
            return self.enter(item.path, depth)
        if isinstance(item, MacroChange):
            if item.name in self.asked or item.name in self.guards:
                return False
            self._block().lines.append(item.text)
            self.values.setdefault(item.name, set()).update(item.words)
            return True
        if isinstance(item, Installed):
            block = self._block()
            block.lines.append(f"#include <{item.name}>")
            block.includes.append(item.name)
            self.has_heavy |= HEAVY.get(item.name, 0) > 0
            return True
        return item is not None and self._take_conditional(item.branches, depth)

    def _take_conditional(self, branches: Sequence[tuple[str, list[Item]]], depth: int) -> bool:
        directives = [directive for directive, _ in branches]
        asked = self._expanded(name for line in directives for name in IDENTIFIER.findall(line)[1:])
        is_unsafe = any(_DEPENDS_ON_ITS_PLACE.fullmatch(n) or n in self.guards for n in asked)
        if is_unsafe or not all(map(str.isascii, directives)):
            return False
        block, outer, goes_on = self._block(), self.branches, True
        block.asked.update(asked)
        self.asked |= asked
        for directive, items in branches:
            block.lines.append(directive)
            self.branches = (*outer, object())
            if not self._take_all(items, depth + 1):
                if self.has_heavy:
                    goes_on = False
                    break
                # Such a branch is usually for another platform. If it is taken, nothing is precompiled.
                block.lines.append("#error this branch cannot be precompiled")
        self.branches = outer
        block.lines.append("#endif")
        return goes_on

    def _expanded(self, names: Iterable[str]) -> set[str]:
        """The names, and all that the project's macros may put in their place."""
        found = reachable(names, lambda name: self.values.get(name, ()))
        return found - {"define", "undef", "defined"}

    def _block(self) -> Block:
        if not self.branches:
            self.blocks.append(Block())
        return self.blocks[-1]
