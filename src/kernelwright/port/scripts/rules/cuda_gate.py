"""A test for CUDA that keeps ROCm from the GPU code, or stops the script there."""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst

from kernelwright.checks import Code
from kernelwright.port.model import Edit, Problem
from kernelwright.port.scripts import edits
from kernelwright.port.scripts.edits import ON_ROCM
from kernelwright.port.scripts.model import Examples, Script
from kernelwright.port.scripts.skipping import plan_for
from kernelwright.port.scripts.syntax import Node

_FIX = "Accept ROCm too, where `torch.version.hip` is set."


def find(script: Script) -> Iterator[Problem]:
    is_safe = not script.gates or _can_go_on(script)
    for test, effect in _merged(script).items():
        # Every probe is an expression that the script evaluated.
        assert isinstance(test, cst.BaseExpression)
        truth = _truth(script, test)
        text = " ".join(script.tree.text(test).split())
        cause = f"With a ROCm torch `{text}` is {str(truth).lower()}, so the script {effect}."
        changes = _accept_rocm(script, test, truth) if is_safe else ()
        yield script.problem(test, Code.CUDA_DETECTION, cause, _FIX, changes)


def _can_go_on(script: Script) -> bool:
    """False if the code behind the gates would fail on ROCm, in a way that needs a person."""
    plan = plan_for(script)
    hidden = (node for node in plan.failures if node not in script.as_written.reached)
    in_commands = (node for node in hidden if not script.tree.enclosing(node, cst.ClassDef))
    return all(map(plan.skip_failure, in_commands))


def _merged(script: Script) -> dict[Node, str]:
    """The gates, with `a and b` as one if both are."""
    gates = dict(script.gates)
    for node in reversed(list(script.tree.every(cst.BooleanOperation))):
        if node.left in gates and node.right in gates:
            if _truth(script, node.left) == _truth(script, node.right):
                del gates[node.right]
                gates[node] = gates.pop(node.left)
    for node in script.tree.every(cst.UnaryOperation):
        if node.expression in gates:
            gates[node] = gates.pop(node.expression)
    return gates


def _truth(script: Script, test: Node) -> bool:
    """The test's result on ROCm."""
    if isinstance(test, cst.BooleanOperation):
        return _truth(script, test.left)
    if isinstance(test, cst.UnaryOperation):
        return not _truth(script, test.expression)
    if isinstance(test, cst.Comparison):
        return isinstance(test.comparisons[0].operator, cst.Is | cst.Equal | cst.NotIn)
    return False


def _accept_rocm(script: Script, test: cst.BaseExpression, truth: bool) -> edits.Edits:
    tree = script.tree
    text, parent = tree.text(test), tree.parent(test)
    if isinstance(test, cst.BooleanOperation) and isinstance(test.operator, cst.Or) == truth:
        text = f"({text})"
    # A result that is kept stays a bool, as it was.
    outer = next(n for n in tree.lineage(parent) if not isinstance(n, cst.BooleanOperation))
    is_tested = isinstance(outer, cst.If | cst.IfExp | cst.Assert | cst.UnaryOperation)
    if truth:
        text += f" and not {ON_ROCM}"
    else:
        text += f" or {ON_ROCM}" if is_tested else f" or {ON_ROCM} is not None"
    is_same_operator = isinstance(getattr(parent, "operator", None), cst.And if truth else cst.Or)
    is_operand = isinstance(parent, cst.BooleanOperation | cst.UnaryOperation | cst.Comparison)
    if is_operand and not is_same_operator and not test.lpar:
        text = f"({text})"
    return edits.with_torch(script, test, Edit(*tree.span(test), text))


EXAMPLES: Examples = ()
