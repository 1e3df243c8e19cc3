"""Decides whether ROCm loses work at a fork, or has a real fallback."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property

from kernelwright.knowledge import portable_names
from kernelwright.port.code.conditions import WhatIf
from kernelwright.port.guards.effects import (
    FAILURES,
    Effect,
    Statement,
    effect_of,
    effects_of,
    is_stub,
    statements,
)
from kernelwright.port.guards.forks import Fork, fork_at
from kernelwright.port.guards.index import SymbolIndex
from kernelwright.port.guards.regions import Definition, Region


class WorkLoss(Enum):
    """Each value ends a sentence that starts with "ROCm"."""

    NOTHING_INSTEAD = "gets none of this code, and nothing in its place"
    STUB = "gets a stub in place of this code"
    RETURNS_EARLY = "takes the branch that returns early or fails"
    ERROR = "stops at this branch's `#error`"
    REDEFINES = "takes this branch for old NVIDIA GPUs, which redefines a function that HIP has"
    HOST_BRANCH = "runs the host's branch on the GPU"


# How many bytes around the `#if` are searched for a fallback. It bounds the cost of long functions.
_SEARCH_BYTES = 4000
_DOUBLE_ATOMIC = re.compile(r"\bdouble\s+atomicAdd$")
_ENTRY_POINT = re.compile(r'__global__|\bextern\s*"|TORCH_LIBRARY|PYBIND11_MODULE')
# Nothing refers to what such a macro defines, so no compiler or linker reports its absence.
_REGISTRATION = re.compile(r"\b[A-Z_]*REGISTER[A-Z_]*\s*\(")
_EXITS = re.compile(r"(return|continue|goto)\b")
# An early exit, such as a bounds check.
_EXITS_IF = re.compile(r"\bif\s*\([^;{}]{1,300}\)[\s{]*(return|continue|break)\b")
_ASSIGNED = re.compile(
    r"(\w+)\s*(?:\[[^=;]{0,99}\]\s*)?(?:[-+*/|&^]?=(?!=)|\+\+)|\+\+\s*(\w+)|atomic\w+\s*\(\W*(\w+)"
)
_OVERWRITES = re.compile(r"(\w+) ?= ?(.*)")
_PARALLEL = re.compile(
    r"atomic|\b(?:threadIdx|blockIdx|blockDim|gridDim|warpSize)\b|__(?:sync|shfl|ballot|any|all"
    r"|match|reduce|activemask|threadfence|shared__|constant__)|\b(?:atom|red|bar|shfl)\."
)
_HOST_ONLY = re.compile(
    r"\b(?:throw|try|fprintf|cout|cerr|mutex|lock_guard|s?rand|TORCH_CHECK\w*)\b"
)


@dataclass(frozen=True)
class BranchComparison:
    index: SymbolIndex
    fork: Fork

    def loss(self) -> WorkLoss | None:
        fork = self.fork
        if fork.cuda_side.has_error:
            return None
        if fork.rocm_side.has_error:
            return WorkLoss.ERROR
        loss = self._loss_in_statements() if fork.function else self._loss_in_definitions()
        return loss or (WorkLoss.HOST_BRANCH if self._needs_device_branch() else None)

    def does_work(self, region: Region) -> bool:
        if region.has_error:
            return False
        if self.fork.function:
            return Effect.WORKS in self._effects(region.code)
        return any(map(self._works, region.definitions))

    def _look_up(self, name: str) -> Sequence[Definition]:
        """The definitions as CUDA compiles them. A guard inside one of them is reported separately."""
        return self.index.short_definitions(name, self.fork.file, self.fork.what_if)

    def _effects(self, code: str) -> set[Effect]:
        return effects_of(code, self._look_up)

    def _works(self, definition: Definition) -> bool:
        is_value = definition.is_macro and not (definition.head or "(" in definition.body)
        return not is_value and Effect.WORKS in self._effects(definition.body)

    def _loss_in_statements(self) -> WorkLoss | None:
        cuda = self._effects(self.fork.cuda_side.code)
        rocm = self._effects(self.fork.rocm_side.code)
        stops = rocm & {Effect.RETURNS_EARLY, *FAILURES}
        if not is_stub(rocm):
            return None
        if Effect.WORKS in cuda or (cuda == {Effect.SETS_ZERO} and not rocm):
            if not stops and self._has_fallback_outside():
                return None
            return WorkLoss.STUB if rocm else WorkLoss.NOTHING_INSTEAD
        if not rocm and _EXITS_IF.search(self.fork.cuda_side.code):
            return WorkLoss.NOTHING_INSTEAD if Effect.WORKS in self._effects(self._after) else None
        if cuda & FAILURES:
            return None
        if rocm & FAILURES:
            return WorkLoss.RETURNS_EARLY
        continues = not any(
            _EXITS.match(each.text) for each in statements(self.fork.cuda_side.code)
        )
        skips_work = stops and continues and Effect.WORKS in self._effects(self._after)
        return WorkLoss.RETURNS_EARLY if skips_work else None

    @cached_property
    def _after(self) -> str:
        """The code that ROCm compiles from the `#endif` to the end of the function."""
        fork = self.fork
        end = min(fork.function.end if fork.function else 0, fork.chain.end + _SEARCH_BYTES)
        return Region(fork.file, fork.chain.end, max(end, fork.chain.end), fork.rocm_pass).code

    def _has_fallback_outside(self) -> bool:
        return (
            self._is_fast_path()
            or self._is_finished_later()
            or self._replaces_a_default()
            or self._has_counterpart()
        )

    def _is_fast_path(self) -> bool:
        """Whether CUDA's branch is a fast path, with the general code after it."""
        *_, last = listed = list(statements(self.fork.cuda_side.code))
        is_skipped = last.control.endswith("else") and not last.text
        if not (is_skipped or _EXITS.match(last.text)) or listed[0].control.startswith("case"):
            return False
        first = next(statements(self._after), None)
        # `if (mode == 1)` is no fallback for `if (mode == 2)`.
        if first and _compared(first) and _compared(first) == _compared(listed[0]):
            return False
        later = [effect_of(each.text, self._look_up) for each in statements(self._after)]
        done = [each for each in later if each in (Effect.WORKS, Effect.FAILS)]
        # Special cases that end in an error have no general case.
        return bool(done) and Effect.FAILS not in (done[0], done[-1])

    def _is_finished_later(self) -> bool:
        """Whether the branch records its progress, and the next loop or `if` handles the remainder."""
        assigned = _assigned(self.fork.cuda_side.code)
        control = next((each.control for each in statements(self._after)), "")
        progress = assigned.intersection(re.findall(r"\w+", control))
        progress -= set(re.findall(r"(\w+)\s*=\s*0\s*;", control))
        is_flag = any(re.search(rf"!\s*{name}\b", control) for name in progress)
        continues = progress and control.startswith(("for", "while"))
        return is_flag or bool(continues and (assigned - progress) & _assigned(self._after))

    def _replaces_a_default(self) -> bool:
        """Whether the branch overwrites a value that was just set, and that CUDA never reads."""
        fork = self.fork
        start = max(fork.function.start if fork.function else 0, fork.chain.start - _SEARCH_BYTES)
        before = list(statements(Region(fork.file, start, fork.chain.start, fork.rocm_pass).code))
        own = [each.text for each in statements(fork.cuda_side.code) if each.text]
        defaults = " ".join(
            each.text
            for each in before[-len(own) :]
            if effect_of(each.text, self._look_up) is not Effect.SETS_ZERO
        )
        return bool(own) and all(
            (match := _OVERWRITES.fullmatch(each))
            and match[1] not in re.findall(r"\w+", match[2])
            and re.search(rf"\b{match[1]} ?=(?!=)", defaults)
            for each in own
        )

    def _has_counterpart(self) -> bool:
        """Whether an adjacent `#if` serves as this one's `#else`."""
        file, chain = self.fork.file, self.fork.chain
        chains = file.outline.chains
        index = bisect_left(chains, chain.start, key=lambda each: each.start)
        after = bisect_left(chains, chain.end, key=lambda each: each.start)
        for other in (*chains[max(index - 1, 0) : index], *chains[after : after + 1]):
            gap = min(chain.end, other.end), max(chain.start, other.start)
            is_beside = gap[0] < gap[1] and not Region(file, *gap, self.fork.what_if).code.strip()
            fork = fork_at(file, other, self.fork.what_if) if is_beside else None
            if fork and self.does_work(fork.rocm_side) and not self.does_work(fork.cuda_side):
                return True
        return False

    def _loss_in_definitions(self) -> WorkLoss | None:
        on_rocm, on_cuda = self.fork.rocm_side.definitions, self.fork.cuda_side.definitions
        if not on_cuda and any(_DOUBLE_ATOMIC.search(each.head) for each in on_rocm):
            return WorkLoss.REDEFINES
        if _REGISTRATION.search(self.fork.cuda_side.code) and not self.fork.rocm_side.code.strip():
            return WorkLoss.NOTHING_INSTEAD
        working = {each.name: each for each in on_cuda if self._works(each)}
        failing = {each.name for each in on_cuda if self._effects(each.body) == {Effect.FAILS}}
        stubs = [
            each
            for each in on_rocm
            if each.name in working and self._is_needed(each) and is_stub(self._effects(each.body))
        ]
        if any(e.name not in failing and self._effects(e.body) == {Effect.FAILS} for e in stubs):
            return WorkLoss.STUB
        # A fallback may have no use for some of the helpers, and leave them empty.
        if self.does_work(self.fork.rocm_side):
            return WorkLoss.STUB if any("__global__" in each.head for each in stubs) else None
        if stubs:
            return WorkLoss.STUB
        absent = working.keys() - {each.name for each in on_rocm}
        return (
            WorkLoss.NOTHING_INSTEAD if any(self._is_missed(working[n]) for n in absent) else None
        )

    def _is_needed(self, definition: Definition) -> bool:
        return not definition.is_macro or definition.name in self.index.program.files_with

    def _is_missed(self, definition: Definition) -> bool:
        """Whether ROCm needs a definition that its branch lacks. An overload or template may do."""
        name = definition.name
        if _ENTRY_POINT.search(name):
            return True
        if others := self.index.definitions(name, self.fork.file):
            return all(is_stub(self._effects(each.body)) for each in others)
        is_used = name in self.index.program.files_with and not portable_names.is_builtin(name)
        is_member = re.search(r"\b(struct|class)\s+\w+[^,>]*\{", self.fork.cuda_side.code)
        return bool(_ENTRY_POINT.search(definition.head)) or (is_used and not is_member)

    def _needs_device_branch(self) -> bool:
        """Host code is a valid fallback on a GPU only if it is plain arithmetic."""
        fork = self.fork
        if fork.what_if is WhatIf.CUDA_HOST or not fork.takes_host_branch:
            return False
        only_checks = fork.function and not self._effects(fork.cuda_side.code)
        if not only_checks and _PARALLEL.search(self._with_callees(fork.cuda_side)):
            return fork.rocm is not None
        return bool(fork.function and _HOST_ONLY.search(self._with_callees(fork.rocm_side)))

    def _with_callees(self, region: Region) -> str:
        code = " ".join((region.code, *(each.body for each in region.definitions if each.is_macro)))
        called = map(self._look_up, set(re.findall(r"(\w+)\s*[(<]", code)))
        return " ".join((code, *(each.body for definitions in called for each in definitions)))


def _compared(statement: Statement) -> list[str]:
    return re.findall(r"^if\s*\(([^=]+?)\s*==", statement.control)


def _assigned(code: str) -> set[str]:
    return {"".join(names) for names in _ASSIGNED.findall(code)}
