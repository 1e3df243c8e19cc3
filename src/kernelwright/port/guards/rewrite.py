"""Edits the conditions of an `#if` so that ROCm takes CUDA's branch. nvcc sees no change."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from kernelwright.base.graphs import reachable
from kernelwright.port.code.conditions import WhatIf, names_in, parsed
from kernelwright.port.code.preprocess import Branch
from kernelwright.port.code.syntax import kind, part, text, without_brackets
from kernelwright.port.guards.forks import Fork, cuda_macro_behind
from kernelwright.port.guards.index import SymbolIndex
from kernelwright.port.model import Edit

_MAX_OPERATORS = 50


def macro_for(fork: Fork) -> str:
    """The macro that is defined in just the hipcc passes that should take CUDA's branch."""
    in_host_pass = fork.taken_by(WhatIf.CUDA_HOST) is fork.cuda
    # Definitions that CUDA skips on its GPUs are skipped in hipcc's host pass too.
    in_host_pass |= not (fork.function or fork.cuda)
    return "USE_ROCM" if in_host_pass or fork.is_in_device_function else "__HIP_DEVICE_COMPILE__"


def edits_for(index: SymbolIndex, fork: Fork) -> list[Edit]:
    """The edits, or none at all if any of the conditions cannot be edited."""
    edits: list[Edit] = []
    for branch in fork.chain.branches:
        is_wanted = branch is fork.cuda
        # The branches that CUDA skips must be false on ROCm too.
        if fork.differs_at(branch):
            if not (own := _edit_condition(index, fork, branch, holds=is_wanted)):
                return []
            edits += own
        if is_wanted:
            break
    return edits


def _edit_condition(index: SymbolIndex, fork: Fork, branch: Branch, *, holds: bool) -> list[Edit]:
    directive, macro = branch.directive, macro_for(fork)
    rest = fork.file.outline.code[directive.rest : directive.end]
    start, end = directive.end - len(rest.lstrip()), directive.rest + len(rest.rstrip())
    if suffix := next((each for each in ("ndef", "def") if directive.keyword.endswith(each)), ""):
        opening = " !defined(" if suffix == "ndef" else " defined("
        closing = f") || defined({macro})" if holds else f") && !defined({macro})"
        return [Edit(directive.rest - len(suffix), start, opening), Edit(end, end, closing)]
    root = parsed(branch.condition)
    is_plain = rest.isascii() and rest.count(b"&&") + rest.count(b"||") < _MAX_OPERATORS
    if directive.keyword == "else" or root is None or not is_plain:
        return []
    condition = _Condition(index, root, start - root.start_byte, macro)
    return list(condition.forced(root, holds=holds))


@dataclass(frozen=True)
class _Condition:
    index: SymbolIndex
    root: Node
    # Added to an offset in the parsed condition, it gives the offset in the file.
    shift: int
    macro: str

    def forced(self, node: Node, *, holds: bool) -> Iterator[Edit]:
        """Edits that give the tests of CUDA macros this value on ROCm. Other tests still apply."""
        tests = (each for each in reachable([node], _operands) if not _operands(each))
        tests_cuda = set(map(self._tests_cuda, tests))
        if tests_cuda == {True}:
            yield from self._wrapped(node, holds=holds)
        elif True in tests_cuda:
            is_negation = kind(without_brackets(node)) == "unary_expression"
            for operand in _operands(node):
                yield from self.forced(operand, holds=holds != is_negation)

    def _tests_cuda(self, test: Node) -> bool:
        return any(cuda_macro_behind(self.index, name) for name in names_in(text(test)))

    def _wrapped(self, node: Node, *, holds: bool) -> Iterator[Edit]:
        opening, closing = (
            ("", f" || defined({self.macro})") if holds else (f"!defined({self.macro}) && (", ")")
        )
        if node != self.root:
            opening, closing = f"({opening}", f"{closing})"
        for offset, new in zip(node.byte_range, (opening, closing), strict=True):
            if new:
                yield Edit(offset + self.shift, offset + self.shift, new)


def _operands(node: Node) -> list[Node]:
    """The operands of `&&`, `||` or `!`. Empty for any other node."""
    node = without_brackets(node)
    return node.named_children if kind(part(node, "operator")) in ("&&", "||", "!") else []
