"""An `#if` on `__CUDA_ARCH__`, which hipcc never defines, that sends ROCm the wrong way."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kernelwright.checks import Code
from kernelwright.port.code.conditions import WhatIf
from kernelwright.port.code.file import File, Function
from kernelwright.port.code.preprocess import Branch, Chain
from kernelwright.port.code.program import Program
from kernelwright.port.code.syntax import part
from kernelwright.port.model import Edit, Problem

FIXED = (
    (
        "__global__ void k(int* x) {\n#if __CUDA_ARCH__ >= 700  // Volta\n*x = 1;\n#endif\n}",
        "__global__ void k(int* x) {\n#if __CUDA_ARCH__ >= 700 || defined(USE_ROCM)  // Volta\n"
        "*x = 1;\n#endif\n}",
    ),
    (
        "__global__ void k(int* x) {\n#ifdef __CUDA_ARCH__\n*x = 1;\n#else\nassert(0);\n#endif\n}",
        "__global__ void k(int* x) {\n#if defined(__CUDA_ARCH__) || defined(USE_ROCM)\n*x = 1;\n"
        "#else\nassert(0);\n#endif\n}",
    ),
    (
        "__global__ void k(int* x) {\n#if __CUDA_ARCH__ < 600\nreturn;\n#endif\n*x = 1;\n}",
        "__global__ void k(int* x) {\n#if !defined(USE_ROCM) && (__CUDA_ARCH__ < 600)\nreturn;\n"
        "#endif\n*x = 1;\n}",
    ),
)
LEFT = (
    '__global__ void k() {\n#if __CUDA_ARCH__ >= 800\nasm("cp.async.wait_all;");\n#endif\n}',
    "__global__ void k(int* x) {\n#if __CUDA_ARCH__ >= 900\n*x = 1;\n#endif\n}",
)
FINE = (
    "__global__ void k(int* x) {\n#if __CUDA_ARCH__ >= 700\n*x = 1;\n#else\n*x = 2;\n#endif\n}",
    "__global__ void k(int* x) {\n#if __CUDA_ARCH__ >= 900\nwait();\n#endif\n*x = 1;\n}",
    "__global__ void k() {\n#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800\nreturn;\n#endif\n}",
    "__global__ void k() {\n#if !defined(USE_ROCM) && __CUDA_ARCH__ >= 800\nwait();\n#endif\n}",
)

_KNOWS_ROCM = re.compile(r"ROCM|HIP|AMD|__gfx|__GFX")
_GIVES_UP = re.compile(
    rb"(\s|#\s*error[^\n]*\n|return\s*;|(\w*(?i:assert)\w*|__trap|printf|abort)\s*\([^;]*;)*"
)
_NVIDIA_ONLY = re.compile(rb"asm|mma|cuda::|cutlass|cute::|__pipeline|cluster|cudaGrid|cudaTrigger")
_CAUSE = "hipcc never defines __CUDA_ARCH__, so ROCm "


def find(program: Program) -> Iterator[Problem]:
    for file in program.files:
        for chain in file.outline.chains if file.on_device else ():
            conditions = " ".join(branch.condition for branch in chain.branches)
            if "__CUDA_ARCH__" in conditions and not _KNOWS_ROCM.search(conditions):
                yield from _judge(file, chain)


def _judge(file: File, chain: Chain) -> Iterator[Problem]:
    taken = next((each for each in chain.branches if each.on_rocm is not False), None)
    usual, newest = (
        next((each for each in chain.branches if each.what_if[index] is not False), None)
        for index in (WhatIf.SM_80, WhatIf.SM_100)
    )
    function = file.function_at(chain.branches[0].directive.start)
    gives_up = taken is None or _GIVES_UP.fullmatch(_code_of(file, taken))
    if (
        taken
        and taken is not usual
        and taken.what_if[WhatIf.SM_80] is False
        and "<" in taken.condition
    ):
        if _code_of(file, taken).strip() and (gives_up or b"atomic" in _code_of(file, taken)):
            yield _leave_out(file, taken)
    elif gives_up and usual and usual is not taken and _does_work(file, usual, function):
        yield _take_too(file, usual, function, is_portable=True)
    elif gives_up and newest and newest is not taken and _is_empty(file, function):
        yield _take_too(file, newest, function, is_portable=False)


def _code_of(file: File, branch: Branch) -> bytes:
    return file.outline.code[branch.directive.end : branch.end]


def _does_work(file: File, branch: Branch, function: Function) -> bool:
    """Declarations that are left out need no warning: any use of them fails to compile."""
    code = _code_of(file, branch)
    return b"__global__" in code or bool(function.node and not _GIVES_UP.fullmatch(code))


def _is_empty(file: File, function: Function) -> bool:
    body = part(function.node, "body")
    return body is not None and body.named_child_count == 0


def _condition_span(file: File, branch: Branch) -> tuple[int, int]:
    rest = file.outline.code[branch.directive.rest : branch.directive.end]
    return branch.directive.end - len(rest.lstrip()), branch.directive.rest + len(rest.rstrip())


def _leave_out(file: File, branch: Branch) -> Problem:
    start, end = _condition_span(file, branch)
    edits = Edit(start, start, "!defined(USE_ROCM) && ("), Edit(end, end, ")")
    cause = _CAUSE + "takes this branch for old NVIDIA GPUs."
    fix = "Begin the condition with `!defined(USE_ROCM) &&`."
    return file.problem(branch.directive.start, Code.ARCH_GUARD, cause, fix, *edits)


def _take_too(file: File, branch: Branch, function: Function, *, is_portable: bool) -> Problem:
    directive, cause = (
        branch.directive,
        _CAUSE + "gets none of this code, and nothing in its place.",
    )
    is_portable &= not _NVIDIA_ONLY.search(_code_of(file, branch))
    if not is_portable or directive.keyword not in ("if", "elif", "ifdef"):
        fix = "Add an `#elif defined(USE_ROCM)` with code for AMD GPUs."
        return file.problem(directive.start, Code.ARCH_GUARD, cause, fix)
    # In a function for both sides, __CUDA_ARCH__ also tells the device from the host.
    macro = "__HIP_DEVICE_COMPILE__" if "__host__" in function.head else "USE_ROCM"
    start, end = _condition_span(file, branch)
    edits = [Edit(end, end, f"{')' * (directive.keyword == 'ifdef')} || defined({macro})")]
    if directive.keyword == "ifdef":
        edits.append(Edit(directive.rest - len("def"), start, " defined("))
    fix = f"Add `|| defined({macro})` to the condition."
    return file.problem(directive.start, Code.ARCH_GUARD, cause, fix, *edits)
