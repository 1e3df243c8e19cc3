"""A `bdist_wheel` command that downloads a wheel built for CUDA, in place of building one."""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst

from kernelwright.base.checks import Code
from kernelwright.port.scripts import edits
from kernelwright.port.scripts.downloads import cuda_downloads
from kernelwright.port.scripts.edits import ON_ROCM
from kernelwright.port.scripts.model import Examples, Script, ScriptProblem, unchanged
from kernelwright.port.scripts.syntax import only_action

_CAUSE = "This command downloads a prebuilt CUDA wheel, which does not work on ROCm."
_FIX = "Build from source when `torch.version.hip` is set."
_BUILD = "return super().run()"


def find(script: Script) -> Iterator[ScriptProblem]:
    for method in cuda_downloads(script):
        yield script.problem(method, Code.CUDA_DETECTION, _CAUSE, _FIX, _build(script, method))


def _build(script: Script, method: cst.FunctionDef) -> edits.Edits:
    tree = script.tree
    # Only a command that can already fall back on building is known to work that way.
    if "super().run()" not in tree.text(method) or not isinstance(method.body, cst.IndentedBlock):
        return ()
    first = next(s for s in method.body.body if not isinstance(only_action(s), cst.BaseString))
    is_switch = isinstance(first, cst.If) and tree.text(first.body.body[0]) == _BUILD
    if isinstance(first, cst.If) and is_switch and isinstance(first.test, cst.Name):
        return edits.with_torch(
            script, first, edits.insert(tree.span(first.test)[1], f" or {ON_ROCM}")
        )
    start = tree.span(first)[0]
    margin = edits.indentation(tree, start)
    text = f"{margin}if {ON_ROCM}:\n{margin}{tree.module.default_indent}{_BUILD}\n"
    return edits.with_torch(script, first, edits.insert(tree.line_start(start), text))


EXAMPLES: Examples = (
    (
        """\
class Cached(bdist_wheel):
    def run(self):
        if FORCE_BUILD:
            return super().run()
        if not urlretrieve(f"{BASE}+cu{torch.version.cuda[:2]}.whl"):
            super().run()
""",
        """\
class Cached(bdist_wheel):
    def run(self):
        if FORCE_BUILD or torch.version.hip:
            return super().run()
        if not urlretrieve(f"{BASE}+cu{torch.version.cuda[:2]}.whl"):
            super().run()
""",
    ),
    (
        """\
class Cached(bdist_wheel):
    def run(self):
        if not urlretrieve(f"{BASE}+cu{torch.version.cuda[:2]}.whl"):
            super().run()
""",
        """\
class Cached(bdist_wheel):
    def run(self):
        if torch.version.hip:
            return super().run()
        if not urlretrieve(f"{BASE}+cu{torch.version.cuda[:2]}.whl"):
            super().run()
""",
    ),
    (
        """\
class Cached(bdist_wheel):
    def run(self):
        if not urlretrieve(f"{BASE}+cu{torch.version.cuda[:2]}.whl"):
            print("no wheel")
""",
        None,
    ),
    unchanged(
        """\
class Cached(bdist_wheel):
    def run(self):
        if not urlretrieve(ROCM_URL if torch.version.hip else CUDA_URL):
            super().run()
"""
    ),
)
