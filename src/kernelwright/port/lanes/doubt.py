"""The warning for an extension that was left as it is on a sign that plain CUDA can have too."""

from __future__ import annotations

from collections.abc import Iterator

from kernelwright.base.checks import Code
from kernelwright.port.code.program import Program
from kernelwright.port.lanes.study import lanes_of
from kernelwright.port.model import Problem
from kernelwright.port.silence import without_silenced


def doubtful_choices(program: Program) -> Iterator[Problem]:
    """Only a port needs to hear of these: to a build for ROCm, such code may well be right."""
    cause = (
        "This mask has 64 bits, so the extension is taken to be written for 64 lanes, and its "
        "lanes are not ported."
    )
    fix = "If it is written for CUDA's 32, make such masks `unsigned`, and run port.fix again."
    for scope in lanes_of(program).scopes if program.platform.has_64_lanes else ():
        if scope.choice and not scope.choice.is_certain:
            file = scope.choice.file
            problem = file.problem(scope.choice.start, Code.WAVE_WIDTH, cause, fix)
            yield from without_silenced([problem], file.data.decode(errors="surrogateescape"))
