"""Options that only nvcc has, where they can reach hipcc."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

import libcst as cst

from kernelwright.base.checks import Code
from kernelwright.knowledge.nvcc_options import advice_for, hipcc_refuses
from kernelwright.knowledge.shared_messages import PASS_TO_NVCC_ONLY
from kernelwright.port.scripts import edits
from kernelwright.port.scripts.edits import Edits
from kernelwright.port.scripts.model import Examples, Script, ScriptProblem, unchanged
from kernelwright.port.scripts.options import droppable, option_at
from kernelwright.port.scripts.skipping import plan_for
from kernelwright.port.scripts.syntax import Node, Tree, leading_string, string_of

_FAST_MATH = "Do not pass -ffast-math instead: that also assumes that no value is infinite or NaN."


def find(script: Script) -> Iterator[ScriptProblem]:
    # For each item of the lists seen so far, its option and its edits. Values have no entry.
    listed: dict[Node, dict[Node, tuple[str, Edits]]] = {}
    for literal in script.strings("extra_compile_args", "extra_cuda_cflags", key="nvcc"):
        option = string_of(literal)
        word = next(filter(hipcc_refuses, option.split()), None)
        if not word:
            continue
        item = _whole_string(script.tree, literal)
        changes: Edits = ()
        if place := edits.position(script, item):
            if place[0] not in listed:
                listed[place[0]] = dict(_options_in(script, place[0]))
            if item not in listed[place[0]]:
                continue
            option, changes = listed[place[0]][item]
        changes = plan_for(script).skip(script.tree.statement(item)) or changes
        fix = f"{PASS_TO_NVCC_ONLY} {_FAST_MATH if 'fast_math' in word else advice_for(option)}".strip()
        cause = f"hipcc rejects the nvcc option {word.partition('=')[0]}."
        yield script.problem(literal, Code.NVCC_FLAG, cause, fix, changes)


def _whole_string(tree: Tree, literal: Node) -> Node:
    """The expression that the literal starts, such as `"-arch=" + name`."""
    return [node for node in tree.lineage(literal) if leading_string(node) is literal][-1]


def _options_in(script: Script, items: edits.Items) -> Iterator[tuple[Node, tuple[str, Edits]]]:
    values: list[Node] = [e.value if isinstance(e, cst.Element) else e for e in items.elements]
    marks = droppable(values)
    changes: dict[int, Edits] = {}
    for is_dropped, group in groupby(range(len(values)), marks.__getitem__):
        run = list(group)
        if is_dropped and not isinstance(values[run[-1]], cst.StarredElement):
            changes |= dict.fromkeys(run, edits.skip_items(script, items, run[0], run[-1]))
    index = 0
    while index < len(values):
        option, size = option_at(values, index)
        yield values[index], (option, changes.get(index, ()))
        index += size


EXAMPLES: Examples = (
    (
        """\
def options():
    flags = ["--use_fast_math"]
    import torch
    return flags
load("m", sources, extra_cuda_cflags=options())
""",
        None,
    ),
    (
        """\
flags = ["-O3", "--use_fast_math", "-gencode", code, "-DA"]
load("m", sources, extra_cuda_cflags=flags)
""",
        """\
flags = ["-O3", *([] if torch.version.hip else ["--use_fast_math", "-gencode", code]), "-DA"]
load("m", sources, extra_cuda_cflags=flags)
""",
    ),
    (
        """\
flags = [
    "-O3",
    "--expt-extended-lambda",  # for thrust
    "-lineinfo"
]
load("m", sources, extra_cuda_cflags=flags)
""",
        """\
flags = [
    "-O3",
    *([] if torch.version.hip else [
        "--expt-extended-lambda",  # for thrust
        "-lineinfo"
    ]),
]
load("m", sources, extra_cuda_cflags=flags)
""",
    ),
    (
        """\
flags = []
for arch in archs:
    flags.append("-gencode")
    flags.append("arch=compute_%s" % arch)
    flags += (f"--threads={jobs}",)
load("m", sources, extra_cuda_cflags=flags)
""",
        """\
flags = []
for arch in archs:
    if not torch.version.hip:
        flags.append("-gencode")
        flags.append("arch=compute_%s" % arch)
        flags += (f"--threads={jobs}",)
load("m", sources, extra_cuda_cflags=flags)
""",
    ),
    (
        """\
def threaded(flags):
    return flags + ["--threads", "4"]
options = {"cxx": ["-arch", "arm64"]}
options["nvcc"] = threaded(["-O3"])
CUDAExtension("m", sources, extra_compile_args=options)
""",
        """\
def threaded(flags):
    return flags + ([] if torch.version.hip else ["--threads", "4"])
options = {"cxx": ["-arch", "arm64"]}
options["nvcc"] = threaded(["-O3"])
CUDAExtension("m", sources, extra_compile_args=options)
""",
    ),
    (
        """\
flags = ["-rdc=true"]
load("m", sources, extra_cuda_cflags=flags)
""",
        None,
    ),
    (
        """\
flags = "-O3 --use_fast_math".split()
load("m", sources, extra_cuda_cflags=flags)
""",
        None,
    ),
    unchanged(
        """\
flags = ["--use_fast_math"]
if torch.version.hip is not None:
    flags = ["-O3"]
load("m", sources, extra_cuda_cflags=flags)
"""
    ),
    unchanged(
        """\
flags = ["-lineinfo"]
if os.name == "nt" or not is_rocm():
    flags.append("--use_fast_math")
load("m", sources, extra_cuda_cflags=flags)
"""
    ),
    unchanged(
        """\
flags = ["--use_fast_math", "-G"]
if ROCM_HOME:
    flags = [flag for flag in flags if flag not in NVCC_ONLY]
load("m", sources, extra_cuda_cflags=flags)
"""
    ),
)
