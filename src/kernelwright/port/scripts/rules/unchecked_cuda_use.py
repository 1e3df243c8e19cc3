"""A use of CUDA's toolkit in code that could not be run.

## What it does
Finds `CUDA_HOME`, `torch.version.cuda` and nvcc where no run of the script shows what follows from
them: in a module that loads its extension from a function, in a script that fails or declares
nothing, and in a branch that an option or a variable turns on. Code under a test for ROCm is left alone.

## Why is this bad?
With a ROCm torch the first two are None, and there is no nvcc. So the code may fail, or leave out
the kernels. Only a run can tell, so port.fix does not edit it.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from kernelwright.base.checks import Code
from kernelwright.port.model import Problem
from kernelwright.port.scripts.model import Examples, Script, unchanged
from kernelwright.port.scripts.syntax import ScriptFile, is_wheel_command
from kernelwright.project.python_file import text_of

_CAUSE = "This needs CUDA's toolkit, which ROCm lacks. It could not be run to see what follows."
_FIX = "Check what it does when `torch.version.hip` is set, and test that too if it matters."


def find(script: Script) -> Iterator[Problem]:
    file, cuda = script.file, script.cuda
    uses = (
        [node for node in file.every(ast.expr) if _uses_cuda(file, node)] if script.builds else []
    )
    # prebuilt-wheel looks at these.
    commands = (c for c in file.every(ast.ClassDef) if is_wheel_command(file, c))
    for_wheels = {node for each in commands for node in file.inputs(each)}
    is_compared = cuda.run.declared and not cuda.run.errors
    found: dict[ast.stmt, ast.expr] = {}
    for node in uses:
        is_checked = is_compared and (cuda.reached(node) or script.rocm.reached(node))
        is_handled = node in for_wheels or file.is_combined_with_rocm(node)
        if not (is_checked or is_handled) and script.rocm.may_run(node):
            found.setdefault(file.statement(node), node)
    # The other rules report what made the run fail.
    running = script.failure[1]
    for node in (node for statement, node in found.items() if statement not in running):
        yield script.problem(node, Code.CUDA_DETECTION, _CAUSE, _FIX, breaks_build=False)


def _uses_cuda(file: ScriptFile, node: ast.expr) -> bool:
    if isinstance(node, ast.Call) and file.runs_a_program(node):
        return any(map(file.needs_cuda, file.inputs(node)))
    return file.is_none_on_rocm(node) or text_of(node) in ("cu", "+cu")


EXAMPLES: Examples = (
    ('if os.getenv("WITH_EXTRAS"):\n    assert CUDA_HOME\n', None),
    unchanged('if os.getenv("WITH_EXTRAS"):\n    assert CUDA_HOME or torch.version.hip\n'),
)
