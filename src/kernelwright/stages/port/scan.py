"""port.scan: lists what stands between the sources and ROCm, without compiling them."""

from __future__ import annotations

from collections.abc import Iterator

from kernelwright.base.checks import Check
from kernelwright.context.model import Context
from kernelwright.registry.declare import stage
from kernelwright.registry.options import PORTING


@stage("port.scan", options=PORTING)
def scan(context: Context) -> Iterator[Check]:
    """List what stands between the sources and ROCm."""
    # The parsers would slow the start of every task.
    from kernelwright.port.checks import scan_project

    return scan_project(context)
