"""A 64-bit mask as the only sign that an extension is written for 64 lanes.

## What it does
Names the mask because of which port.fix leaves the extension's lane code as it is.

## Why is this bad?
nvcc accepts such masks too. If the code is meant for 32 lanes, it stays unported.
"""

from __future__ import annotations

from collections.abc import Iterator

from kernelwright.base.checks import Code
from kernelwright.machine.git import Git
from kernelwright.port.lanes.analysis import lanes_of
from kernelwright.port.model import Problem
from kernelwright.port.scan import Scanned, Subject


def find(subject: Subject, scanned: Scanned, git: Git) -> Iterator[Problem]:
    program = scanned.program
    cause = (
        "This mask has 64 bits, so the extension is taken to be written for 64 lanes, and its "
        "lanes are not ported."
    )
    fix = "If it is written for CUDA's 32, make such masks `unsigned`, and run port.fix again."
    for scope in lanes_of(program).scopes if program.platform.has_64_lanes else ():
        if scope.wave64 and not scope.wave64.is_certain:
            yield scope.wave64.file.problem(scope.wave64.start, Code.WAVE_WIDTH, cause, fix)
