"""Edits the conditions of an `#if` so that ROCm takes CUDA's branch. CUDA's passes see no change."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from kernelwright.port.code.conditions import WhatIf, names_in, parsed
from kernelwright.port.code.preprocess import Branch
from kernelwright.port.code.syntax import kind, part, text, without_brackets
from kernelwright.port.guards.forks import Fork, cuda_macro_behind
from kernelwright.port.guards.index import SymbolIndex
from kernelwright.port.model import Edit

_MOST_OPERATORS = 50


def macro_for(fork: Fork) -> str:
    """The macro that is defined in those passes of ROCm's that should take CUDA's branch."""
    is_hosts_too = fork.taken_by(WhatIf.CUDA_HOST) is fork.cuda
    # Definitions that no GPU of CUDA's has are not for the host's pass either.
    is_hosts_too |= not (fork.function or fork.cuda)
    return "USE_ROCM" if is_hosts_too or fork.is_in_device_function else "__HIP_DEVICE_COMPILE__"


def edits_for(index: SymbolIndex, fork: Fork) -> list[Edit]:
    """Empty if one condition cannot be edited."""
    edits: list[Edit] = []
    for branch in fork.chain.branches:
        is_wanted = branch is fork.cuda
        # The branches that CUDA passes over must not hold on ROCm either.
        if fork.is_decided_otherwise(branch):
            if not (own := _of_branch(index, fork, branch, holds=is_wanted)):
                return []
            edits += own
        if is_wanted:
            break
    return edits


def _of_branch(index: SymbolIndex, fork: Fork, branch: Branch, *, holds: bool) -> list[Edit]:
    directive, macro = branch.directive, macro_for(fork)
    rest = fork.file.outline.code[directive.rest : directive.end]
    start, end = directive.end - len(rest.lstrip()), directive.rest + len(rest.rstrip())
    if suffix := next((each for each in ("ndef", "def") if directive.keyword.endswith(each)), ""):
        opening = " !defined(" if suffix == "ndef" else " defined("
        closing = f") || defined({macro})" if holds else f") && !defined({macro})"
        return [Edit(directive.rest - len(suffix), start, opening), Edit(end, end, closing)]
    root = parsed(branch.condition)
    is_plain = rest.isascii() and rest.count(b"&&") + rest.count(b"||") < _MOST_OPERATORS
    if directive.keyword == "else" or root is None or not is_plain:
        return []
    condition = _Condition(index, root, start - root.start_byte, macro)
    return list(condition.forced(root, holds=holds))


@dataclass(frozen=True)
class _Condition:
    index: SymbolIndex
    root: Node
    # From a place in the tree to its place in the file.
    shift: int
    macro: str

    def forced(self, node: Node, *, holds: bool) -> Iterator[Edit]:
        """Gives the tests of CUDA's macros this value. The project's own switches still count."""
        is_cudas = {self._is_cudas(each) for each in _tests(node)}
        if is_cudas == {True}:
            yield from self._wrapped(node, holds=holds)
        elif True in is_cudas:
            is_negation = kind(without_brackets(node)) == "unary_expression"
            for operand in _operands(node):
                yield from self.forced(operand, holds=holds != is_negation)

    def _is_cudas(self, test: Node) -> bool:
        return any(cuda_macro_behind(self.index, name) for name in names_in(text(test)))

    def _wrapped(self, node: Node, *, holds: bool) -> Iterator[Edit]:
        opening, closing = (
            ("", f" || defined({self.macro})") if holds else (f"!defined({self.macro}) && (", ")")
        )
        if node != self.root:
            opening, closing = f"({opening}", f"{closing})"
        for place, new in zip(node.byte_range, (opening, closing), strict=True):
            if new:
                yield Edit(place + self.shift, place + self.shift, new)


def _operands(node: Node) -> list[Node]:
    """Those of `&&`, `||` or `!`."""
    node = without_brackets(node)
    return node.named_children if kind(part(node, "operator")) in ("&&", "||", "!") else []


def _tests(node: Node) -> Iterator[Node]:
    pending = [node]
    while pending:
        operands = _operands(each := pending.pop())
        pending += operands
        if not operands:
            yield each
