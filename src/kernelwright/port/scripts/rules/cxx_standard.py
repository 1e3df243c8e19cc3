"""A pinned C++ standard. torch passes the one that its headers need only if none is given."""

from __future__ import annotations

import re
from collections.abc import Iterator

import libcst as cst

from kernelwright.checks import Code
from kernelwright.port.model import Problem
from kernelwright.port.scripts import edits
from kernelwright.port.scripts.model import Examples, Script, unchanged
from kernelwright.port.scripts.syntax import Node, Tree, string_of

_PIN = re.compile(r"--?std=(c|gnu)\+\+(11|14|17)")
# The first release of torch whose headers reject each standard, and the standard that it needs.
_REJECTED_FROM = {"11": ((1, 5), 14), "14": ((2, 1), 17), "17": ((2, 14), 20)}
_FIX = "Remove the option. torch then passes the standard that it needs."


def find(script: Script) -> Iterator[Problem]:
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
        changes = edits.remove_item(script, node) if pin[1] == "c" else ()
        fix = _FIX if pin[1] == "c" else f"Use -std=gnu++{max(needed, 17)} or later."
        yield script.problem(node, Code.CXX_STANDARD, cause, fix, changes, breaks_build=is_too_old)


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
flags = ["-O3"]
load("m", sources, extra_cuda_cflags=flags)
""",
    ),
    (
        """\
flags = [
    "-O3", "-std=c++11",
    "-std=c++17",
]
load("m", sources, extra_cuda_cflags=flags)
""",
        """\
flags = [
    "-O3",
]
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
load("m", sources, extra_cuda_cflags=flags)
""",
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
