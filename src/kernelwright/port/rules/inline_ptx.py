"""Inline assembly in NVIDIA's PTX.

## What it does
Finds `asm` statements with PTX instructions, and names the usual replacement for each kind.

## Why is this bad?
AMD GPUs have another instruction set.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from kernelwright.base.checks import Code
from kernelwright.knowledge.shared_messages import INLINE_PTX
from kernelwright.port.code.program import Program
from kernelwright.port.model import Problem

LEFT = (
    '__global__ void k(int* x) { asm("mov.u32 %0, %%laneid;" : "=r"(*x)); }',
    '#define WAIT() asm volatile("cp.async.wait_all;" ::)\n__global__ void k() { WAIT(); }',
    '__global__ void k() { asm volatile("{\\n"\n"bar.sync %0, 64;}" :: "r"(1)); }',
)
FINE = (
    '__device__ int f() __asm("llvm.amdgcn.workitem.id.x");',
    '__device__ void f(float x) { asm volatile("v_cvt_f16_f32 %0, %0;" : "+v"(x)); }',
    '__device__ void f() { asm volatile("" ::: "memory"); asm("s_waitcnt lgkmcnt(0)"); }',
    'void f() { asm volatile("pause"); }',
)

# AMD's instructions, and x86's, have no dot. The names of LLVM's intrinsics do.
_PTX = re.compile(r'(?:["{;]|\\[nt]|@!?\w+)\s*((?!llvm\.)[a-z][a-z\d]+\.[a-z][\w.:]*|trap;|exit;)')
_WORKAROUNDS = {
    r"w?g?mma|ldmatrix|stmatrix|tcgen": "Tensor-core code needs rocWMMA or the MFMA builtins.",
    r"cp\.|mbarrier": "Copy with plain loads and stores, followed by `__syncthreads()`.",
    r"bar\.|barrier|membar|fence": "Use `__syncthreads()` or `__threadfence()`.",
    r"ld\.|st\.": "Use a plain access, or `__hip_atomic_load` and its like where order matters.",
    r"": "Write the same in C++, or with a `__builtin_amdgcn_*` function. `%laneid` is `__lane_id() & 31`.",
}
_MAX_LENGTH = 20_000


def find(program: Program) -> Iterator[Problem]:
    for file, word in program.mentions("asm|__asm|__asm__"):
        # The parser knows too few of the forms of `asm`, so go by the statement's end.
        ending = re.compile(rb"[;:)]").search(file.with_macros, word.end_byte)
        end = min(ending.start() if ending else 0, word.end_byte + _MAX_LENGTH)
        if ptx := _PTX.search(file.data[word.end_byte : end].decode(errors="replace")):
            workaround = next(fix for start, fix in _WORKAROUNDS.items() if re.match(start, ptx[1]))
            fix = f"Keep it under `#ifndef USE_ROCM`. {workaround}"
            yield file.problem(word, Code.CUDA_ONLY, INLINE_PTX, fix, breaks_build=True)
