"""One of CUDA's libraries among those to link.

## What it does
Finds names such as `cublas` in `libraries`, and `-lcublas` among the linker's options.

## Why is this bad?
hipify renames the calls and not the library, so the link fails on ROCm.

## Fix
Links ROCm's library there, such as `hipblas`. cuDNN and others whose counterpart has another
interface need a manual fix.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from kernelwright.base.checks import Code
from kernelwright.knowledge.libraries import ON_ROCM
from kernelwright.port.model import Problem
from kernelwright.port.scripts import edits
from kernelwright.port.scripts.model import Examples, Script, unchanged
from kernelwright.port.scripts.syntax import ScriptFile
from kernelwright.project.python_file import text_of

# These have another interface, so the sources need porting too.
_NEAREST = {
    "cudnn": "MIOpen",
    "cutensor": "hipTensor",
    "nvjpeg": "rocJPEG",
    "nvcuvid": "rocDecode",
    "nvidia-ml": "AMD SMI",
}


def find(script: Script) -> Iterator[Problem]:
    for prefix, options in (("", ["libraries"]), ("-l", ["extra_link_args", "extra_ldflags"])):
        for node in script.strings(*options):
            text = text_of(node)
            if not text.startswith(prefix) or not isinstance(node, ast.Constant):
                continue
            name = text.removeprefix(prefix).removesuffix("_static")
            cause = f"{text} is a CUDA library, which ROCm does not have."
            if name in ON_ROCM:
                other = prefix + ON_ROCM[name]
                fix = f"Link {other} instead when `torch.version.hip` is set."
                changes = _replace(script.file, node, other)
                yield script.problem(node, Code.NVCC_FLAG, cause, fix, changes)
            elif name in _NEAREST:
                fix = f"Leave out the code that uses it on ROCm, or port that to {_NEAREST[name]}."
                yield script.problem(node, Code.NVCC_FLAG, cause, fix)


def _replace(file: ScriptFile, node: ast.expr, other: str) -> edits.Edits:
    # A string in a variable may have other uses, such as naming a folder.
    if edits.list_of(file, node) or edits.appended(file.statement(node)):
        quote = file.source(node)[-1]
        return edits.choose(file, node, f"{quote}{other}{quote}")
    return ()


EXAMPLES: Examples = (
    (
        "libraries = ['m', 'cublas']\n",
        "libraries = ['m', 'hipblas' if torch.version.hip else 'cublas']\n",
    ),
    (
        'load("k", sources, extra_ldflags=["-lcuda"])\n',
        'load("k", sources, extra_ldflags=["-lamdhip64" if torch.version.hip else "-lcuda"])\n',
    ),
    ('libraries.append("cudnn")\n', None),
    unchanged('libraries = [] if torch.version.hip else ["curand"]\n'),
)
