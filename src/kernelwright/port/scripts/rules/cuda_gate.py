"""A test for CUDA that keeps ROCm from the GPU code, or stops the script there.

## What it does
Runs the script for CUDA and for ROCm. Where ROCm's run raises an error, or lacks an extension or a
source, it finds the test that decides that, and in it each use of `CUDA_HOME`, `torch.version.cuda`,
`shutil.which("nvcc")` or `"cu" in torch.__version__`. A script that names ROCm and builds GPU code
there is taken to mean what it leaves out.

## Why is this bad?
With a ROCm torch all of those are None or false, although `CUDAExtension` works. So the
installation fails, or holds no kernels.

## Fix
Adds `or torch.version.hip`, or `and not torch.version.hip`, unless ROCm's run would then fail.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from kernelwright.base.checks import Code
from kernelwright.port.model import Edit, Problem
from kernelwright.port.scripts.edits import ON_ROCM, Edits, with_torch
from kernelwright.port.scripts.model import Examples, Script, unchanged
from kernelwright.port.scripts.syntax import ScriptFile, is_fatal, is_ordering
from kernelwright.project.python_file import text_of

_FIX = "Accept ROCm too, where `torch.version.hip` is set."


def find(script: Script) -> Iterator[Problem]:
    file = script.file
    gates = {
        node: (truth, effect)
        for test, effect in _deciding_tests(script)
        for node in file.inputs(test, is_ordering)
        if isinstance(node, ast.expr) and (truth := _truth_on_rocm(file, node)) is not None
    }
    for node, (truth, effect) in gates.items():
        is_part = file.parents[node] in gates
        if not is_part and script.rocm.reached(node) and not file.is_combined_with_rocm(node):
            text = " ".join(file.source(node).split())
            cause = f"With a ROCm torch `{text}` is {str(truth).lower()}, so the script {effect}."
            edits = _accept_rocm(file, node, truth)
            yield script.problem(node, Code.CUDA_DETECTION, cause, _FIX, edits)


def _deciding_tests(script: Script) -> Iterator[tuple[ast.expr, str]]:
    error, running = script.failure
    for statement in running[:1]:
        if isinstance(statement, ast.Assert) and error.startswith("AssertionError"):
            yield statement.test, "stops with an error"
        elif is_fatal(statement) and (choice := script.cuda.deciding(statement)):
            yield choice.test, "stops with an error"
    for loss in () if script.is_ported else script.losses:
        if loss.test and not loss.is_intended:
            yield loss.test, "leaves out the GPU code"


def _truth_on_rocm(file: ScriptFile, node: ast.expr) -> bool | None:
    """None if the node is not a test for CUDA."""
    match node:
        case ast.UnaryOp(op=ast.Not(), operand=inner):
            truth = _truth_on_rocm(file, inner)
            return None if truth is None else not truth
        case ast.BoolOp(values=values):
            truths = {_truth_on_rocm(file, each) for each in values}
            return truths.pop() if len(truths) == 1 else None
        case ast.Compare(left=left, ops=[op], comparators=[ast.Constant(value=None)]):
            return isinstance(op, ast.Is | ast.Eq) if _is_none(file, left) else None
        case ast.Compare(left=left, ops=[ast.In() | ast.NotIn() as op], comparators=[right]):
            is_tag = text_of(left) in ("cu", "+cu", "cuda")
            is_version = file.name_of(right) == "torch.__version__"
            return isinstance(op, ast.NotIn) if is_tag and is_version else None
    # In `home = CUDA_HOME or other` the result is a path.
    is_and = isinstance(getattr(file.parents[node], "op", None), ast.And)
    return False if _is_none(file, node) and (is_and or _is_tested(file, node)) else None


def _is_none(file: ScriptFile, node: ast.expr) -> bool:
    values = file.stored.get(file.variable(node))
    return file.is_none_on_rocm(node) or bool(values and all(map(file.is_none_on_rocm, values)))


def _is_tested(file: ScriptFile, node: ast.expr) -> bool:
    """Whether only its truth is used."""
    while isinstance(parent := file.parents[node], ast.BoolOp):
        node = parent
    is_converted = isinstance(parent, ast.Call) and file.name_of(parent.func) == "bool"
    return is_converted or isinstance(parent, ast.UnaryOp) or node is getattr(parent, "test", None)


def _accept_rocm(file: ScriptFile, test: ast.expr, truth: bool) -> Edits:
    text, parent, operator = file.source(test), file.parents[test], ast.And if truth else ast.Or
    if isinstance(test, ast.BoolOp) and not isinstance(test.op, operator):
        text = f"({text})"
    if truth:
        text += f" and not {ON_ROCM}"
    else:
        # A result that is stored stays a bool, as it was.
        text += f" or {ON_ROCM}" if _is_tested(file, test) else f" or {ON_ROCM} is not None"
    is_operand = isinstance(parent, ast.BoolOp | ast.UnaryOp | ast.BinOp | ast.Compare)
    if is_operand and not isinstance(getattr(parent, "op", None), operator):
        text = f"({text})"
    return with_torch(file, test, Edit(*file.span(test), text))


EXAMPLES: Examples = (
    (
        'if CUDA_HOME is None:\n    raise RuntimeError("no CUDA")\n',
        'if CUDA_HOME is None and not torch.version.hip:\n    raise RuntimeError("no CUDA")\n',
    ),
    (
        """\
gpu = sources and CUDA_HOME is not None
sources += ["b.cu"] if gpu else []
""",
        """\
gpu = sources and (CUDA_HOME is not None or torch.version.hip is not None)
sources += ["b.cu"] if gpu else []
""",
    ),
    (
        """\
if "cu" in torch.__version__ and shutil.which("nvcc"):
    flags.append("-DWITH_CUDA")
""",
        """\
if ("cu" in torch.__version__ and shutil.which("nvcc")) or torch.version.hip:
    flags.append("-DWITH_CUDA")
""",
    ),
    (
        """\
def kernels():
    if not torch.version.cuda:
        return []
    return ["b.cu"]
sources += kernels()
""",
        """\
def kernels():
    if not torch.version.cuda and not torch.version.hip:
        return []
    return ["b.cu"]
sources += kernels()
""",
    ),
    ("assert CUDA_HOME\n", "assert CUDA_HOME or torch.version.hip\n"),
    (
        """\
if CUDA_HOME:
    subprocess.run([CUDA_HOME + "/bin/nvcc", "-c", "c.cu"])
    sources.append("b.cu")
""",
        None,
    ),
    unchanged('if CUDA_HOME:\n    sources += ["b.cu"]\nelif torch.version.hip:\n    pass\n'),
    unchanged('if CUDA_HOME is None:\n    warnings.warn("no nvcc")\n'),
)
