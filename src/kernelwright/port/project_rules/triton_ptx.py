"""PTX in a Triton kernel's inline assembly.

## What it does
Finds `tl.inline_asm_elementwise` with PTX's instructions or constraints. It fails where ROCm always
compiles the statement, and warns where that depends on a condition other than the GPU's vendor.

## Why is this bad?
AMD's assembler does not know PTX, so the kernel does not compile.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from kernelwright.base.checks import Code
from kernelwright.knowledge.shared_messages import INLINE_PTX, WRITE_IT_IN_TRITON
from kernelwright.machine.git import Git
from kernelwright.port.model import Problem
from kernelwright.port.scan import Scanned, Subject
from kernelwright.port.triton.conditions import Reach, reach_within
from kernelwright.port.triton.values import argument, sources_of
from kernelwright.project.python_file import PythonFile, last_name, text_of

EXAMPLES = [
    (
        'y = tl.inline_asm_elementwise("tanh.approx.f32 $0, $1;", "=f,f", [x], tl.float32, True, 1)',
        None,
    )
]
_NAME = "inline_asm_elementwise"
# For the first two arguments, what only PTX has: a dot in an instruction's name, and its registers.
_SIGNS = {
    "asm": re.compile(r"(^|[\n{])\s*(@\S+\s+)?[a-z]\w*\.[a-zA-Z]"),
    "constraints": re.compile(r"(^|,)[=+&]*[hlfd](,|$)"),
}


def find(subject: Subject, scanned: Scanned, git: Git) -> Iterator[Problem]:
    sources = subject.triton
    for file in sources.files_with(_NAME):
        for call in (each for each in file.every(ast.Call) if last_name(each.func) == _NAME):
            if reach := _reach_of_ptx(file, call):
                reach = min(reach, sources.reach(file, call))
                yield from sources.problems(
                    file, call, reach, Code.CUDA_ONLY, INLINE_PTX, WRITE_IT_IN_TRITON
                )


def _reach_of_ptx(file: PythonFile, call: ast.Call) -> Reach:
    reaches = (
        reach_within(file, text)
        for position, (name, sign) in enumerate(_SIGNS.items())
        if (given := argument(call, name, position))
        for text in sources_of(file, given)
        if sign.search(text_of(text))
    )
    return max(reaches, default=Reach.NEVER)
