"""Tells which tests for CUDA decide whether there is a GPU build at all."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import libcst as cst

from kernelwright.port.scripts.model import Decision, Outline, Trace
from kernelwright.port.scripts.syntax import Node, else_branch, is_fatal, only_action

_STOPS = "stops with an error"
_SKIPS = "leaves out the GPU code"


def find_gates(outline: Outline, trace: Trace) -> Iterator[tuple[Node, str]]:
    """Each such test, and what the script does on ROCm because of it."""
    last_marks = {
        outline.tree.parent(node): node
        for node in outline.tree.nodes
        if node in outline.holds_gpu_mark
    }
    for decision in trace.decisions:
        if effect := _effect(outline, decision, last_marks):
            yield from ((probe, effect) for probe in decision.probes)


def _effect(outline: Outline, decision: Decision, last_marks: dict[Node, Node]) -> str:
    node = decision.node
    if isinstance(node, cst.Assert):
        return _STOPS
    taken: Sequence[Node]
    skipped: Sequence[Node]
    if isinstance(node, cst.IfExp):
        taken, skipped = [node.body], [node.orelse]
    else:
        taken, skipped = node.body.body, else_branch(node)
    if not decision.leaning:
        taken, skipped = skipped, taken
    if not outline.holds_gpu_mark.isdisjoint(taken):
        return ""
    if any(map(is_fatal, taken)):
        return _STOPS
    if not outline.holds_gpu_mark.isdisjoint(skipped):
        return _SKIPS
    # After an early return, the rest of the block is the other branch.
    block = outline.tree.parent(node)
    if isinstance(block, cst.IndentedBlock):
        if _leaves(skipped) and is_fatal(block.body[-1]):
            return _STOPS
        mark = last_marks.get(block)
        if _leaves(taken) and mark and outline.tree.span(mark) > outline.tree.span(node):
            return _SKIPS
    return ""


def _leaves(branch: Sequence[Node]) -> bool:
    return bool(branch) and isinstance(only_action(branch[-1]), cst.Return | cst.Continue)
