"""A pinned C++ standard. torch passes the one that its headers need only if none is given."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

import libcst as cst

from kernelwright.base.checks import Code
from kernelwright.port.model import Listed
from kernelwright.port.scripts import edits
from kernelwright.port.scripts.model import Examples, Script, ScriptProblem, unchanged
from kernelwright.port.scripts.syntax import Node, Tree, string_of

_PIN = re.compile(r"--?std=(c|gnu)\+\+(11|14|17)")
# The first release of torch whose headers reject each standard, and the standard that it needs.
_REJECTED_FROM = {"11": ((1, 5), 14), "14": ((2, 1), 17), "17": ((2, 14), 20)}
_FIX = "Remove the option. torch then passes the standard that it needs."
_STAYS_FOR_CUDA = "port.fix drops it on ROCm alone, so CUDA's build still has it."


def find(script: Script) -> Iterator[ScriptProblem]:
    options = ("extra_compile_args", "extra_cflags", "extra_cuda_cflags")
    nodes = {*script.strings(*options, key="cxx"), *script.strings(*options, key="nvcc")}
    for node in sorted(nodes, key=script.tree.span):
        pin = _PIN.fullmatch(string_of(node))
        if not pin or not isinstance(node, cst.SimpleString) or _follows_torch(script.tree, node):
            continue
        release, needed = _REJECTED_FROM[pin[2]]
        is_too_old = script.outline.torch >= release
        cause = (
            f"{pin[0]} is too old for torch {release[0]}.{release[1]} and later, whose headers "
            f"need at least C++{needed}."
        )
        # torch's own choice has no GNU extensions, which the sources may use.
        changes = edits.drop_on_rocm(script, node) if pin[1] == "c" else ()
        fix = _FIX if pin[1] == "c" else f"Use -std=gnu++{max(needed, 17)} or later."
        breaks_cuda = bool(changes) and is_too_old and node in script.cuda.reached
        fix = f"{fix} {_STAYS_FOR_CUDA}" if breaks_cuda else fix
        found = script.problem(
            node, Code.CXX_STANDARD, cause, fix, changes, breaks_build=is_too_old
        )
        yield replace(found, listed=Listed.ALWAYS) if breaks_cuda else found


def _follows_torch(tree: Tree, node: Node) -> bool:
    """Whether the script chooses the standard by torch's version."""
    tests = (each.test for each in tree.lineage(node) if isinstance(each, cst.If | cst.IfExp))
    return any(re.search(r"torch[^<>]{0,80}[<>]", tree.text(test), re.I) for test in tests)


EXAMPLES: Examples = (
    (
        """\
flags = ["-std=c++14", "-O3"]
load("m", sources, extra_cuda_cflags=flags)
""",
        """\
flags = [*([] if torch.version.hip else ["-std=c++14"]), "-O3"]
load("m", sources, extra_cuda_cflags=flags)
""",
    ),
    (
        """\
flags = [
    "-O3", "-std=c++11",
    "-std=c++17",
] if torch.version.hip else []
load("m", sources, extra_cuda_cflags=flags)
""",
        """\
flags = [
    "-O3",
] if torch.version.hip else []
load("m", sources, extra_cuda_cflags=flags)
""",
    ),
    (
        """\
flags = ["-O3"]
flags.append("-std=c++14")
load("m", sources, extra_cuda_cflags=flags)
""",
        """\
flags = ["-O3"]
if not torch.version.hip:
    flags.append("-std=c++14")
load("m", sources, extra_cuda_cflags=flags)
""",
    ),
    (
        """\
flags = ["-O3"]
if torch.version.hip:
    flags.append("-std=c++14")
load("m", sources, extra_cuda_cflags=flags)
""",
        None,
    ),
    (
        """\
flags = ["-Xcompiler", "-std=c++14"]
load("m", sources, extra_cuda_cflags=flags)
""",
        None,
    ),
    (
        """\
flags = ["-std=c++14", "-O3"]
flags[0] = "-DFAST" if fast else flags[0]
load("m", sources, extra_cuda_cflags=flags)
""",
        None,
    ),
    unchanged(
        """\
flags = ["-std=c++14" if TORCH_VERSION < (2, 1) else "-std=c++20"]
load("m", sources, extra_cuda_cflags=flags)
"""
    ),
    unchanged(
        """\
flags = ["-std=c++17"] if sys.platform == "win32" else []
load("m", sources, extra_cuda_cflags=flags)
"""
    ),
)
