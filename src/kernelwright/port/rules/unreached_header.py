"""A header with CUDA's names that torch's build does not hipify.

## What it does
Works out which files torch's build gives to hipify, and looks for CUDA's names in the others.

## Why is this bad?
The names stay untranslated, as in a header that only a `-I` flag reaches.
"""

from __future__ import annotations

from collections.abc import Iterator

from kernelwright.base.checks import Code
from kernelwright.knowledge import cuda_names
from kernelwright.knowledge.shared_messages import WHAT_IS_HIPIFIED
from kernelwright.port.code.program import Program
from kernelwright.port.model import Problem

# Its examples are headers that a setup.py reaches through a -I flag.
IN_A_HEADER = True
LEFT = ("#include <cuda_fp16.h>", "void launch(cudaStream_t stream);")
FINE = ("#include <vector>\n__device__ float twice(float x);",)


def find(program: Program) -> Iterator[Problem]:
    renames = program.platform.renames or {}
    for file in program.not_hipified:
        names = [(i.directive.start, i.name) for i in file.outline.includes if i.name in renames]
        names += (
            (file.words[word][0], word)
            for word in file.words.keys() & renames.keys()
            if cuda_names.hip_name(word) and not program.defines(word, file)
        )
        if names:
            place, name = min(names)
            cause = f"hipify does not reach this header, so {name} stays untranslated."
            yield file.problem(place, Code.HIPIFY_MISS, cause, WHAT_IS_HIPIFIED, breaks_build=True)
