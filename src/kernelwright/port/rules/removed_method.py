"""A method that `Tensor` no longer has.

## What it does
Looks up each method that is called on a tensor in a table of torch's removals.

## Why is this bad?
It does not compile with a recent torch, for any backend.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from kernelwright.base.checks import Code
from kernelwright.knowledge import torch_removals
from kernelwright.port.code.program import Program
from kernelwright.port.code.syntax import part, text
from kernelwright.port.model import Problem

_TENSOR = "#include <ATen/core/Tensor.h>\n"

LEFT = (_TENSOR + "void f(const at::Tensor& x) { x.symeig(); }",)
FINE = (
    _TENSOR + "struct Solver { void solve(); };\n"
    "void f(Solver x, at::Tensor y) { x.solve(); y.type().is_cuda(); }",
)


def find(program: Program) -> Iterator[Problem]:
    for file, name in program.mentions(torch_removals.removed_method):
        owner, removal = part(name.parent, "argument"), torch_removals.removed_method(text(name))
        # `type` is gone only from the dispatch macros.
        if not (removal and owner and name.type == "field_identifier") or text(name) == "type":
            continue
        if re.search(r"\bTensor\b", program.type_of(file, owner)):
            is_gone = program.platform.torch >= removal.since
            cause = f"{'torch' if is_gone else 'A later torch'} has removed Tensor::{text(name)}."
            yield file.problem(
                name, Code.TORCH_REMOVED, cause, removal.advice, breaks_build=is_gone
            )
