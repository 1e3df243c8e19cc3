"""A `bdist_wheel` command that downloads a wheel built for CUDA, in place of building one.

## What it does
Finds such a command whose address depends on CUDA's version, and which never asks about ROCm.

## Why is this bad?
`pip install` runs the command. On ROCm it fails, or installs a library for NVIDIA's GPUs.

## Fix
Builds from source on ROCm, if the command can already fall back on that.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from kernelwright.base.checks import Code
from kernelwright.port.model import Problem
from kernelwright.port.scripts import edits
from kernelwright.port.scripts.edits import ON_ROCM
from kernelwright.port.scripts.model import Examples, Script, unchanged
from kernelwright.port.scripts.syntax import ScriptFile, is_wheel_command
from kernelwright.project.python_file import last_name, text_of

_CAUSE = "This command downloads a prebuilt CUDA wheel, which does not work on ROCm."
_FIX = "Build from source when `torch.version.hip` is set."
_BUILD = "return super().run()"


def find(script: Script) -> Iterator[Problem]:
    file = script.file
    for method in (each for each in file.every(ast.FunctionDef) if each.name == "run"):
        command = file.parents[method]
        if not (isinstance(command, ast.ClassDef) and is_wheel_command(file, command)):
            continue
        inputs = file.inputs(method)
        downloads = any(last_name(each) in ("urlretrieve", "urlopen") for each in inputs)
        is_for_cuda = any(file.needs_cuda(each) or "+cu" in text_of(each) for each in inputs)
        if downloads and is_for_cuda and not any(map(file.names_rocm, inputs)):
            yield script.problem(method, Code.CUDA_DETECTION, _CAUSE, _FIX, _build(file, method))


def _build(file: ScriptFile, method: ast.FunctionDef) -> edits.Edits:
    # Only a command that can already fall back on building is known to work that way.
    if "super().run()" not in file.source(method):
        return ()
    first = method.body[bool(ast.get_docstring(method))]
    match first:
        case ast.If(test=ast.Name() as test, body=[action]) if file.source(action) == _BUILD:
            return edits.with_torch(file, first, edits.insert(file.span(test)[1], f" or {ON_ROCM}"))
    margin = edits.margin_of(file, first)
    text = f"if {ON_ROCM}:\n{margin}{edits.indent_of(file)}{_BUILD}\n{margin}"
    return edits.with_torch(file, first, edits.insert(file.span(first)[0], text)) if margin else ()


_COMMAND = """\
class Cached(bdist_wheel):
    def run(self):
{}        if not urlretrieve(BASE + torch.version.cuda):
            super().run()
""".format
_FORCED = "        if FORCE_BUILD:\n            return super().run()\n"
EXAMPLES: Examples = (
    (_COMMAND(_FORCED), _COMMAND(_FORCED.replace(":", " or torch.version.hip:"))),
    (_COMMAND(""), _COMMAND(_FORCED.replace("FORCE_BUILD", "torch.version.hip"))),
    (_COMMAND("").replace("super().run()", 'print("no wheel")'), None),
    unchanged(_COMMAND("").replace("version.cuda", "version.hip or torch.version.cuda")),
)
