"""CUDA's libraries among those to link."""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst

from kernelwright.base.checks import Code
from kernelwright.knowledge.libraries import ON_ROCM
from kernelwright.port.scripts import edits
from kernelwright.port.scripts.model import Examples, Script, ScriptProblem, unchanged
from kernelwright.port.scripts.syntax import string_of

# These have another interface, so the sources need porting too.
_NEAREST = {
    "cudnn": "MIOpen",
    "cutensor": "hipTensor",
    "nvjpeg": "rocJPEG",
    "nvcuvid": "rocDecode",
    "nvidia-ml": "AMD SMI",
}


def find(script: Script) -> Iterator[ScriptProblem]:
    for prefix, options in (("", ["libraries"]), ("-l", ["extra_link_args", "extra_ldflags"])):
        for node in script.strings(*options):
            text = string_of(node)
            if not text.startswith(prefix) or not isinstance(node, cst.SimpleString):
                continue
            name = text.removeprefix(prefix).removesuffix("_static")
            cause = f"{text} is a CUDA library, which ROCm does not have."
            if name in ON_ROCM:
                other = prefix + ON_ROCM[name]
                fix = f"Link {other} instead when `torch.version.hip` is set."
                changes = _replace(script, node, other)
                yield script.problem(node, Code.NVCC_FLAG, cause, fix, changes)
            elif name in _NEAREST:
                fix = f"Leave out the code that uses it on ROCm, or port that to {_NEAREST[name]}."
                yield script.problem(node, Code.NVCC_FLAG, cause, fix)


def _replace(script: Script, node: cst.SimpleString, other: str) -> edits.Edits:
    # A string in a variable may have other uses, such as naming a folder.
    if edits.position(script, node) or edits.appended(script.tree.statement(node)):
        return edits.choose(script, node, edits.quoted_like(node, other))
    return ()


EXAMPLES: Examples = (
    (
        """\
CUDAExtension("m", sources, libraries=["m", 'cublas'])
""",
        """\
CUDAExtension("m", sources, libraries=["m", 'hipblas' if torch.version.hip else 'cublas'])
""",
    ),
    (
        """\
flags = []
flags.append("-lcuda")
load("m", sources, extra_ldflags=flags)
""",
        """\
flags = []
flags.append("-lamdhip64" if torch.version.hip else "-lcuda")
load("m", sources, extra_ldflags=flags)
""",
    ),
    (
        """\
CUDAExtension("m", sources, libraries=["cudnn"])
""",
        None,
    ),
    unchanged(
        """\
CUDAExtension("m", sources, libraries=[] if IS_HIP_EXTENSION else ["curand"])
"""
    ),
)
