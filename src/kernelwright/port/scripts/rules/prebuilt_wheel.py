"""A `bdist_wheel` command that downloads a wheel built for CUDA, in place of building one."""

from __future__ import annotations

import re
from collections.abc import Iterator

import libcst as cst

from kernelwright.checks import Code
from kernelwright.port.model import Problem
from kernelwright.port.scripts import edits
from kernelwright.port.scripts.edits import ON_ROCM
from kernelwright.port.scripts.model import Examples, Script
from kernelwright.port.scripts.syntax import last_name, only_action
from kernelwright.port.scripts.vendors import names_rocm

_CAUSE = "This command downloads a prebuilt CUDA wheel, which does not work on ROCm."
_FIX = "Build from source when `torch.version.hip` is set."
_BUILD = "return super().run()"


def find(script: Script) -> Iterator[Problem]:
    for method in cuda_downloads(script):
        yield script.problem(method, Code.CUDA_DETECTION, _CAUSE, _FIX, _build(script, method))


def cuda_downloads(script: Script) -> Iterator[cst.FunctionDef]:
    """The `run` methods of such commands."""
    tree = script.tree
    methods = dict.fromkeys(
        tree.enclosing(call, cst.FunctionDef)
        for call in tree.every(cst.Call)
        if last_name(call) in ("urlretrieve", "urlopen") and call in script.rocm.reached
    )
    for method in methods:
        command = tree.enclosing(method, cst.ClassDef) if method else None
        if not method or not command or method.name.value != "run":
            continue
        if any("bdist_wheel" in tree.text(base) for base in command.bases):
            text = _with_callees(script, method)
            if re.search(r"cuda|\+cu", text, re.I) and not names_rocm(text):
                yield method


def _with_callees(script: Script, method: cst.FunctionDef) -> str:
    text, functions = script.tree.text(method), script.outline.functions
    names = set(re.findall(r"\w+", text)) & functions.keys()
    return "\n".join([text, *(script.tree.text(functions[name]) for name in names - {"run"})])


def _build(script: Script, method: cst.FunctionDef) -> edits.Edits:
    tree = script.tree
    # Only a command that can already fall back on building is known to work that way.
    if "super().run()" not in tree.text(method) or not isinstance(method.body, cst.IndentedBlock):
        return ()
    first = next(s for s in method.body.body if not isinstance(only_action(s), cst.BaseString))
    is_switch = isinstance(first, cst.If) and tree.text(first.body.body[0]) == _BUILD
    if isinstance(first, cst.If) and is_switch and isinstance(first.test, cst.Name):
        return edits.with_torch(
            script, first, edits.insert(tree.span(first.test)[1], f" or {ON_ROCM}")
        )
    start = tree.span(first)[0]
    margin = edits.indentation(tree, start)
    text = f"{margin}if {ON_ROCM}:\n{margin}{tree.module.default_indent}{_BUILD}\n"
    return edits.with_torch(script, first, edits.insert(tree.line_start(start), text))


EXAMPLES: Examples = ()
