"""A device function, attribute or namespace of CUDA that HIP lacks.

## What it does
Looks up each name in a table of those that HIP lacks, such as `__dp4a` and `nvcuda`.

## Why is this bad?
hipcc does not compile it.

## Fix
`rocm_compat.h` supplies `__trap`, `__grid_constant__` and the cache hints.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from tree_sitter import Node

from kernelwright.base.checks import Code
from kernelwright.knowledge import cuda_names
from kernelwright.port.code.file import File
from kernelwright.port.code.program import Program
from kernelwright.port.code.syntax import arguments, call_of, kind, text
from kernelwright.port.model import Problem

_TRAP = "__global__ void k() { __trap(); }"
_HINTS = "__global__ void k(float* x) { __stcs(x, __ldcs(x + 1)); }"

FIXED = (
    (_TRAP, _TRAP),
    (_HINTS, _HINTS),
)
LEFT = (
    "__device__ int f(int a) { return __dp4a(a, a, 0); }",
    "using namespace nvcuda;",
)
FINE = (
    "#include <ATen/core/Tensor.h>\n#include <c10/cuda/CUDAFunctions.h>\n"
    "void f(at::Tensor x) { using namespace c10; cuda::current_device(); x.cuda(); }",
    "#ifndef USE_ROCM\n__global__ void k() { __trap(); }\n#endif",
    "#ifdef USE_ROCM\n#define __trap() abort()\n#endif\n__global__ void k() { __trap(); }",
)

# The part of the compatibility header that gives each the same meaning.
_PARTS = {
    "__trap": "trap",
    "__grid_constant__": "grid_constant",
    **dict.fromkeys(("__ldca", "__ldcs", "__ldlu", "__stwb", "__stcs"), "cache_hints"),
}
_LIBCUDACXX_NAMESPACE = "cuda"
_PATH = re.compile(rb"cuda::\w+")


def find(program: Program) -> Iterator[Problem]:
    namespaces = set()
    for file, name in program.uses(cuda_names.workaround_for):
        word = text(name)
        if name.type == "field_identifier" or _is_hips_own(program, file, name):
            continue
        if name.type == "namespace_identifier" or kind(name.parent) == "using_declaration":
            # One finding stands for all that a file takes from a namespace.
            if (file, word) in namespaces:
                continue
            namespaces.add((file, word))
        fix, needs = (
            cuda_names.workaround_for(word) or "",
            (_PARTS[word],) if word in _PARTS else (),
        )
        cause = f"{word} has no counterpart in HIP."
        yield file.problem(name, Code.CUDA_ONLY, cause, fix, breaks_build=True, needs=needs)


def _is_hips_own(program: Program, file: File, name: Node) -> bool:
    if text(name) == _LIBCUDACXX_NAMESPACE:
        # torch has namespaces of this name too.
        path = _PATH.match(file.with_macros, name.start_byte)
        is_first = file.with_macros[name.start_byte - 1 : name.start_byte] != b":"
        return not (path and is_first and cuda_names.workaround_for(path[0].decode()))
    loaded = arguments(call_of(name))[:1] if text(name) in ("__ldca", "__ldcg", "__ldcs") else []
    return any("half" in program.type_of(file, pointer) for pointer in loaded)
