"""port.scan: lists what stands between the sources and ROCm, without compiling them."""

from __future__ import annotations

from collections.abc import Iterator

from kernelwright.checks import Check
from kernelwright.registry.declare import stage
from kernelwright.registry.options import PORTING
from kernelwright.workflow.run import Run


@stage("port.scan", options=PORTING)
def scan(run: Run) -> Iterator[Check]:
    """List what stands between the sources and ROCm."""
    # The parsers would slow the start of every task.
    from kernelwright.workflow.porting import scan_project

    return scan_project(run)
