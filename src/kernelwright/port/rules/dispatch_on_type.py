"""`tensor.type()` as the first argument of torch's dispatch macros.

## What it does
Finds `.type()` as an argument of an `AT_DISPATCH_` macro.

## Why is this bad?
Recent releases of torch dispatch only on a scalar type.

## Fix
Writes `.scalar_type()`.
"""

from __future__ import annotations

from collections.abc import Iterator

from kernelwright.base.checks import Code
from kernelwright.knowledge import torch_removals
from kernelwright.port.code.program import Program
from kernelwright.port.code.syntax import call_of, kind, part, replace, text
from kernelwright.port.model import Problem

_DISPATCH = (
    "#include <ATen/Dispatch.h>\n#include <ATen/core/Tensor.h>\nvoid f(at::Tensor x) {\n"
    'AT_DISPATCH_FLOATING_TYPES(x.type(), "f", ([&] { scalar_t zero = 0; })); }'
)

FIXED = ((_DISPATCH, _DISPATCH.replace(".type()", ".scalar_type()")),)
FINE = (
    _DISPATCH.replace(".type()", ".type().scalarType()").replace("= 0", "= x.type().is_cuda()"),
)


def find(program: Program) -> Iterator[Problem]:
    removal = torch_removals.removed_method("type")
    for file, name in program.mentions("type") if removal else ():
        call = call_of(name) if name.type == "field_identifier" else None
        listed = call.parent if call else None
        macro = text(part(listed.parent, "function")) if listed else ""
        if removal and kind(listed) == "argument_list" and macro.startswith("AT_DISPATCH_"):
            is_gone = program.platform.torch >= removal.since
            cause = f"{'torch' if is_gone else 'A later torch'} does not dispatch on `.type()`."
            edit = replace(name, removal.new)
            yield file.problem(
                name, Code.TORCH_REMOVED, cause, removal.advice, edit, breaks_build=is_gone
            )
