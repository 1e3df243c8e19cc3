"""env.exports: prints shell lines that select the toolchain, for `eval`."""

from __future__ import annotations

import os
import shlex
import sys
from collections.abc import Iterator

from kernelwright.base.checks import Check, problem
from kernelwright.building.targets import other_version_findings, target_for
from kernelwright.context import auto
from kernelwright.context.model import Context
from kernelwright.registry.declare import stage
from kernelwright.registry.options import ARCH, TOOLCHAIN
from kernelwright.report.terminal import Terminal
from kernelwright.toolchain import archs


@stage("env.exports", options=(*TOOLCHAIN, ARCH), owns_stdout=True)
def exports(context: Context) -> Iterator[Check]:
    """Print shell exports for the toolchain."""
    backend = auto.preferred_backend(context)
    target = target_for(context, backend)
    toolchain = target.toolchain
    if backend.is_gpu:
        variables = {**toolchain.env, backend.arch_variable: archs.as_variable(target.archs)}
    else:
        variables = {"CXX": os.environ.get("CXX") or str(toolchain.compiler)}
    lines = [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]
    if backend.is_gpu:
        lines.append(f'export PATH={shlex.quote(str(toolchain.compiler.parent))}:"$PATH"')
    if findings := other_version_findings(toolchain, context.settings.rocm):
        yield problem("env.exports:version", findings, "warn")
    Terminal(sys.stdout).write_exactly("\n".join(lines))
    yield Check("env.exports", "pass", toolchain.title, data={"shell": lines})
