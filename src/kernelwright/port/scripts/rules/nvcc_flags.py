"""An option that only nvcc has, where it can reach hipcc.

## What it does
Finds options such as `-gencode` and `--use_fast_math` that ROCm's run of the script passes on. In
code that was not run, such as a wrapper of `load`, it finds those that lead to `extra_cuda_cflags`
or `extra_compile_args`.

## Why is this bad?
torch gives the same options to hipcc, which rejects them.

## Fix
Leaves them out on ROCm, with their values. `--use_fast_math` does not become `-ffast-math`, which
also assumes that no value is infinite or NaN. An option that changes what the code does, such as
`-rdc=true` or `--fmad=false`, needs a manual fix.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from itertools import groupby

from kernelwright.base.checks import Code
from kernelwright.knowledge.nvcc_options import advice_for, hipcc_refuses
from kernelwright.knowledge.shared_messages import PASS_TO_NVCC_ONLY
from kernelwright.port.model import Problem
from kernelwright.port.scripts import edits
from kernelwright.port.scripts.model import Examples, Script, unchanged
from kernelwright.port.scripts.options import options_in
from kernelwright.port.scripts.syntax import ScriptFile
from kernelwright.project.python_file import text_of

_FAST_MATH = "Do not pass -ffast-math instead: that also assumes that no value is infinite or NaN."
# An item, its option, and the edits that keep it from ROCm.
_Drop = tuple[ast.expr, tuple[str, edits.Edits]]


def find(script: Script) -> Iterator[Problem]:
    file = script.file
    strings = script.strings("extra_compile_args", "extra_cuda_cflags", key="nvcc")
    words = {each: next(filter(hipcc_refuses, text_of(each).split()), "") for each in strings}
    refused = [each for each in strings if words[each]]
    lists = filter(None, {edits.list_of(file, each) for each in refused})
    drops = dict(each for items in lists for each in _in_list(file, items))
    for first in {file.blocks[file.statement(each)][0] for each in refused}:
        drops.update(_in_statements(file, file.blocks[first]))
    for node in refused:
        option, changes = drops.get(node, (text_of(node), ()))
        if option:
            advice = _FAST_MATH if "fast_math" in words[node] else advice_for(option)
            name = words[node].partition("=")[0]
            cause = f"hipcc rejects the nvcc option {name}."
            fix = f"{PASS_TO_NVCC_ONLY} {advice}".strip()
            yield script.problem(node, Code.NVCC_FLAG, cause, fix, changes, subject=name)


def _in_list(file: ScriptFile, items: edits.Items) -> Iterator[_Drop]:
    for can_go, group in groupby(options_in(items.elts), lambda each: each[2]):
        run = {item: option for item, option, _ in group}
        changes = edits.skip_items(file, items, list(run)) if can_go else ()
        yield from ((item, (option, changes)) for item, option in run.items())


def _in_statements(file: ScriptFile, block: Sequence[ast.stmt]) -> Iterator[_Drop]:
    """Of statements that only append such options. An option's value may be in the next one."""
    added = ((each, edits.appended(each)) for each in block)
    for _, group in groupby(added, lambda pair: pair[1] and file.source(pair[1][0])):
        items = {item: statement for statement, each in group if each for item in each[1]}
        options = list(options_in(list(items)))
        needed = {items[item] for item, _, can_go in options if not can_go}
        changes = edits.skip_statements(file, set(items.values()) - needed)
        for item, option, _ in options:
            if changes.get(items[item]):
                yield item, (option, changes[items[item]])


EXAMPLES: Examples = (
    (
        'flags = ["-O3", "--use_fast_math", "--threads", jobs, "-DA"]\n',
        'flags = ["-O3", *([] if torch.version.hip else ["--use_fast_math", "--threads", jobs]), "-DA"]\n',
    ),
    (
        """\
flags = [
    "-O3",
    "--expt-extended-lambda",  # for thrust
    "-lineinfo"
]
""",
        """\
flags = [
    "-O3",
    *([] if torch.version.hip else [
        "--expt-extended-lambda",  # for thrust
        "-lineinfo"
    ]),
]
""",
    ),
    (
        """\
for arch in (80, 90):
    flags.append("-gencode")
    flags.append("arch=compute_%s" % arch)
    flags += (f"--threads={jobs}",)
""",
        """\
for arch in (80, 90):
    if not torch.version.hip:
        flags.append("-gencode")
        flags.append("arch=compute_%s" % arch)
        flags += (f"--threads={jobs}",)
""",
    ),
    (
        """\
def plugin():
    return get_plugin("k", extra_cuda_cflags=flags + ["--threads", "4"])
""",
        """\
def plugin():
    return get_plugin("k", extra_cuda_cflags=flags + ([] if torch.version.hip else ["--threads", "4"]))
""",
    ),
    ('flags = ["-rdc=true"]\n', None),
    ('flags = "-O3 --use_fast_math".split()\n', None),
    unchanged('flags = ["--use_fast_math"]\nif torch.version.hip:\n    flags = ["-O3"]\n'),
)
