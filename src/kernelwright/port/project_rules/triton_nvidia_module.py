"""A Triton kernel that calls a function of NVIDIA's back end.

## What it does
Finds calls into `tl.extra.cuda`, such as its `libdevice`, and into Gluon's `nvidia`. Importing them
is harmless. It fails where ROCm always compiles the call, and warns where it may.

## Why is this bad?
They are PTX, or calls of NVIDIA's library, so the kernel does not compile for AMD.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from kernelwright.base.checks import Code
from kernelwright.knowledge.shared_messages import WRITE_IT_IN_TRITON
from kernelwright.machine.git import Git
from kernelwright.port.model import Problem
from kernelwright.port.scan import Scanned, Subject
from kernelwright.port.triton.sources import is_kernel, reach_of_import

EXAMPLES = [("y = tl.extra.cuda.libdevice.round(x)", None)]
# `num_warps` and `num_threads` only read the launch's options.
_NVIDIAS = re.compile(r"\.(extra\.cuda|gluon\.language\.nvidia)\.(?!num_warps$|num_threads$)")
_USE_LIBDEVICE = (
    "Write `from triton.language.extra import libdevice`, without `cuda`, and call that one. It "
    "serves both vendors."
)


def find(subject: Subject, scanned: Scanned, git: Git) -> Iterator[Problem]:
    sources = subject.triton
    for file in sources.files_with(r"extra(\.| import .*)cuda|gluon.*nvidia"):
        for call in file.every(ast.Call):
            name = file.name_of(call.func)
            if (found := _NVIDIAS.search(name)) and is_kernel(file, file.function_of(call)):
                vendor = found[1].rpartition(".")[2]
                reach = min(sources.reach(file, call), reach_of_import(file, call.func, vendor))
                cause = f"Only Triton's NVIDIA back end has {name[found.start(1) :]}."
                fix = _USE_LIBDEVICE if ".libdevice." in name else WRITE_IT_IN_TRITON
                yield from sources.problems(file, call, reach, Code.CUDA_ONLY, cause, fix)
