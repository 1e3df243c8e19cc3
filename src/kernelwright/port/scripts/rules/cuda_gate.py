"""A test for CUDA that keeps ROCm from the GPU code, or stops the script there."""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst

from kernelwright.base.checks import Code
from kernelwright.port.model import Edit
from kernelwright.port.scripts import edits
from kernelwright.port.scripts.edits import ON_ROCM
from kernelwright.port.scripts.model import Examples, Script, ScriptProblem, unchanged
from kernelwright.port.scripts.skipping import plan_for
from kernelwright.port.scripts.syntax import Node

_FIX = "Accept ROCm too, where `torch.version.hip` is set."


def find(script: Script) -> Iterator[ScriptProblem]:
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
    return all(map(plan.skip_failure, hidden))


def _merged(script: Script) -> dict[Node, str]:
    """The gates, with `a and b` as one if both are."""
    gates = dict(script.gates)
    for pair in reversed(list(script.tree.every(cst.BooleanOperation))):
        are_gates = pair.left in gates and pair.right in gates
        if are_gates and _truth(script, pair.left) == _truth(script, pair.right):
            del gates[pair.right]
            gates[pair] = gates.pop(pair.left)
    for negation in script.tree.every(cst.UnaryOperation):
        if negation.expression in gates:
            gates[negation] = gates.pop(negation.expression)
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
    is_default = isinstance(getattr(parent, "operator", None), cst.Or) and not truth
    if is_default and not is_tested and not isinstance(test, cst.Comparison):
        return ()  # as in `home = CUDA_HOME or other`, whose result is a path
    if truth:
        text += f" and not {ON_ROCM}"
    else:
        text += f" or {ON_ROCM}" if is_tested else f" or {ON_ROCM} is not None"
    is_same_operator = isinstance(getattr(parent, "operator", None), cst.And if truth else cst.Or)
    is_operand = isinstance(parent, cst.BooleanOperation | cst.UnaryOperation | cst.Comparison)
    if is_operand and not is_same_operator and not test.lpar:
        text = f"({text})"
    return edits.with_torch(script, test, Edit(*tree.span(test), text))


EXAMPLES: Examples = (
    (
        """\
if CUDA_HOME is None:
    raise RuntimeError("no CUDA")
CUDAExtension("m", sources)
""",
        """\
if CUDA_HOME is None and not torch.version.hip:
    raise RuntimeError("no CUDA")
CUDAExtension("m", sources)
""",
    ),
    (
        """\
gpu = wanted and CUDA_HOME is not None
kind = CUDAExtension if gpu else CppExtension
""",
        """\
gpu = wanted and (CUDA_HOME is not None or torch.version.hip is not None)
kind = CUDAExtension if gpu else CppExtension
""",
    ),
    (
        """\
if "cu" in torch.__version__ and shutil.which("nvcc"):
    CUDAExtension("m", sources)
""",
        """\
if ("cu" in torch.__version__ and shutil.which("nvcc")) or torch.version.hip:
    CUDAExtension("m", sources)
""",
    ),
    (
        """\
def extensions():
    if not torch.version.cuda:
        return []
    return [CUDAExtension("m", sources)]
""",
        """\
def extensions():
    if not torch.version.cuda and not torch.version.hip:
        return []
    return [CUDAExtension("m", sources)]
""",
    ),
    (
        """\
assert CUDA_HOME
CUDAExtension("m", sources)
""",
        """\
assert CUDA_HOME or torch.version.hip
CUDAExtension("m", sources)
""",
    ),
    (
        """\
if CUDA_HOME:
    subprocess.run([CUDA_HOME + "/bin/nvcc", "-c", "a.cu"])
    CUDAExtension("m", sources)
""",
        None,
    ),
    unchanged(
        """\
if CUDA_HOME:
    CUDAExtension("m", sources)
elif ROCM_HOME:
    CUDAExtension("m", hip_sources)
"""
    ),
    unchanged(
        """\
if CUDA_HOME is None:
    warnings.warn("no nvcc")
CUDAExtension("m", sources)
"""
    ),
)
