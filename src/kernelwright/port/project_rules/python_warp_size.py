"""Python that asks torch for the size of a warp, beside kernels with warps of 32 lanes.

## What it does
Finds `warp_size` of `get_device_properties()` once the kernels are ported, except beside Triton.

## Why is this bad?
It is still 64 on ROCm, so a size that is computed from it does not match the kernels.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from pathlib import Path

from kernelwright.base.checks import Code, Finding
from kernelwright.base.text import read_or_empty
from kernelwright.machine.git import Git
from kernelwright.port.model import Problem
from kernelwright.port.scan import Scanned, Subject
from kernelwright.port.tree import Tree
from kernelwright.project.python_file import parsed
from kernelwright.project.sources import own_files


def find(subject: Subject, scanned: Scanned, git: Git) -> Iterator[Problem]:
    program, tree = scanned.program, subject.tree
    is_ported = any(word.startswith("warp32_") for file in program.files for word in file.words)
    if not (is_ported and program.platform.has_64_lanes):
        return
    for path in own_files(tree.root):
        is_own = path.suffix == ".py" and not tree.is_bundled(path)
        # Triton's warps do have 64 lanes.
        if (
            is_own
            and "get_device_properties" in (text := read_or_empty(path))
            and "triton" not in text
        ):
            yield from _problems(path, tree)


def _problems(path: Path, tree: Tree) -> list[Problem]:
    cause = "On ROCm torch's `warp_size` is 64, while the ported kernels count warps of 32 lanes."
    fix = "If this value reaches those kernels, or sizes what they write, use 32."
    text = tree.text(tree.real(path))
    members = parsed(text).every(ast.Attribute)
    lines = sorted({node.lineno for node in members if node.attr == "warp_size"})
    findings = (Finding(Code.WAVE_WIDTH, cause, fix, tree.label(path), line) for line in lines)
    return [Problem(each, breaks_build=False) for each in findings]
