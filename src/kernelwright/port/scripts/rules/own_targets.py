"""A fixed AMD target. Given any, torch adds none of its own, and ignores PYTORCH_ROCM_ARCH."""

from __future__ import annotations

import re
from collections.abc import Iterator

import libcst as cst

from kernelwright.base.checks import Code
from kernelwright.port.scripts import edits
from kernelwright.port.scripts.model import Examples, Script, ScriptProblem, unchanged
from kernelwright.port.scripts.syntax import string_of

_TARGET = re.compile(r"--(?:offload-arch|amdgpu-target)=(native|gfx[\w:+,-]+)")
_FIX = "Remove the option. torch then takes the targets from PYTORCH_ROCM_ARCH."


def find(script: Script) -> Iterator[ScriptProblem]:
    if b"PYTORCH_ROCM_ARCH" in script.tree.data:
        return
    for node in script.strings("extra_compile_args", "extra_cuda_cflags", key="nvcc"):
        target = _TARGET.fullmatch(string_of(node))
        # Under a test for ROCm it is a porter's choice: the kernels may suit only that GPU.
        if not target or not isinstance(node, cst.SimpleString) or node not in script.cuda.reached:
            continue
        effect = "fails where there is no GPU" if target[1] == "native" else "is for that GPU alone"
        cause = f"With {target[0]} the build {effect}, whatever PYTORCH_ROCM_ARCH asks for."
        changes = edits.drop_on_rocm(script, node)
        yield script.problem(node, Code.OWN_TARGET, cause, _FIX, changes, breaks_build=False)


EXAMPLES: Examples = (
    (
        """\
flags = ["-O3", "--offload-arch=native"]
load("m", sources, extra_cuda_cflags=flags)
""",
        """\
flags = ["-O3", *([] if torch.version.hip else ["--offload-arch=native"])]
load("m", sources, extra_cuda_cflags=flags)
""",
    ),
    unchanged(
        """\
flags = ["--offload-arch=gfx942"] if torch.version.hip else []
load("m", sources, extra_cuda_cflags=flags)
"""
    ),
)
