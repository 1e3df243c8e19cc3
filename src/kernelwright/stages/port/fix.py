"""port.fix: makes the mechanical edits of a port, as a diff or in place."""

from __future__ import annotations

import sys
from collections.abc import Iterator

from kernelwright.base.checks import Check
from kernelwright.context.model import Context
from kernelwright.registry.declare import stage
from kernelwright.registry.options import PORTING, Option
from kernelwright.report.terminal import Terminal

_APPLY = Option("apply", bool, "Write the edits to the files, instead of printing them.")


@stage("port.fix", options=(_APPLY, *PORTING), owns_stdout=True)
def fix(context: Context, apply: bool = False) -> Iterator[Check]:
    """Print the mechanical fixes for ROCm as a diff."""
    # The parsers would slow the start of every task.
    from kernelwright.port.checks import fix_project

    return fix_project(context, apply=apply, write_diff=Terminal(sys.stdout).write_bytes)
