"""A fixed AMD target.

## What it does
Finds `--offload-arch` with a target written out, or with `native`, in a script that does not read
PYTORCH_ROCM_ARCH. One under a test for ROCm is left alone, as the kernels may suit only that GPU.

## Why is this bad?
Given any target, torch adds none of its own, and ignores PYTORCH_ROCM_ARCH. `native` also fails on
a build host with no GPU.

## Fix
Leaves the option out on ROCm.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from kernelwright.base.checks import Code
from kernelwright.port.model import Problem
from kernelwright.port.scripts.edits import drop_on_rocm
from kernelwright.port.scripts.model import Examples, Script, unchanged
from kernelwright.project.python_file import text_of

_TARGET = re.compile(r"--(?:offload-arch|amdgpu-target)=(native|gfx[\w:+,-]+)")
_FIX = "Remove the option. torch then takes the targets from PYTORCH_ROCM_ARCH."


def find(script: Script) -> Iterator[Problem]:
    if "PYTORCH_ROCM_ARCH" in script.file.text:
        return
    for node in script.strings("extra_compile_args", "extra_cuda_cflags", key="nvcc"):
        target = _TARGET.fullmatch(text_of(node))
        if not target or not script.cuda.may_run(node):
            continue
        effect = "fails where there is no GPU" if target[1] == "native" else "is for that GPU alone"
        cause = f"With {target[0]} the build {effect}, whatever PYTORCH_ROCM_ARCH asks for."
        changes = drop_on_rocm(script.file, node)
        yield script.problem(node, Code.OWN_TARGET, cause, _FIX, changes, breaks_build=False)


EXAMPLES: Examples = (
    (
        'flags = ["-O3", "--offload-arch=native"]\n',
        'flags = ["-O3", *([] if torch.version.hip else ["--offload-arch=native"])]\n',
    ),
    unchanged('flags = ["--offload-arch=gfx942"] if torch.version.hip else []\n'),
)
