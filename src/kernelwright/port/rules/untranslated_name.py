"""A CUDA name that hipify leaves as it is, or turns into one that HIP lacks.

## What it does
Compares each name of CUDA's APIs with the installed hipify's list and ROCm's headers.

## Why is this bad?
The name is undeclared on ROCm.

## Fix
`rocm_compat.h` defines it as HIP's name, if ROCm's headers have that.
"""

from __future__ import annotations

from collections.abc import Iterator

from tree_sitter import Node

from kernelwright.base.checks import Code
from kernelwright.knowledge import cuda_names
from kernelwright.knowledge.shared_messages import GUARD_IT
from kernelwright.port.code.file import File
from kernelwright.port.code.program import Program
from kernelwright.port.code.syntax import text, whole_name
from kernelwright.port.model import Problem

_QUERY = "void f(cudaStream_t stream, int* device) { cudaStreamGetDevice(stream, device); }"

FIXED = ((_QUERY, _QUERY),)
LEFT = ("void f() { cudaGraphConditionalHandle handle; }",)
FINE = (
    "void f() { cudaDeviceSynchronize(); }",
    "void cudaCheck(int);\ntemplate <typename Options> void f(Options o) {\n"
    " int cudaCount = o.cudaDevice; cudaCheck(cudaCount); }",
)


def find(program: Program) -> Iterator[Problem]:
    renames, declares = program.platform.renames, program.platform.hip_declares
    if renames is None:
        return

    def may_be_missing(word: str) -> bool:
        if not cuda_names.hip_name(word) or cuda_names.workaround_for(word) or word == "cub":
            return False
        return word not in renames or declares(renames[word]) is False

    for file, name in program.uses(may_be_missing):
        if whole_name(name) == name and text(name) not in program.bundled_words():
            hip_name = renames.get(text(name)) or cuda_names.hip_name(text(name))
            yield _problem(file, name, hip_name, declares(hip_name))


def _problem(file: File, name: Node, hip_name: str, exists: bool | None) -> Problem:
    word = text(name)
    if exists is False:
        cause = f"hipify has no working translation of {word}: ROCm's headers have no {hip_name}."
        return file.problem(name, Code.CUDA_ONLY, cause, GUARD_IT, breaks_build=True)
    cause = f"hipify leaves {word} untranslated."
    if exists is None:
        fix = f"ROCm may have it as `{hip_name}`. With its headers installed, port.fix can tell."
        return file.problem(name, Code.HIPIFY_MISS, cause, fix, breaks_build=True)
    fix, needs = f"Write `{hip_name}` under `#ifdef USE_ROCM`.", (f"{word}={hip_name}",)
    return file.problem(name, Code.HIPIFY_MISS, cause, fix, breaks_build=True, needs=needs)
