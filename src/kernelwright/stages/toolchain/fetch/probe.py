"""Tries a toolchain that has just been downloaded, before it is trusted."""

from __future__ import annotations

import shutil
import tempfile
from pathlib import Path

from kernelwright.base import process
from kernelwright.base.checks import Code, Finding
from kernelwright.base.errors import Failure
from kernelwright.builder.target import COMPILER_VARIABLES
from kernelwright.building.failed_commands import output_findings
from kernelwright.building.probes import KERNELS
from kernelwright.diagnose.logs.lines import clean_lines
from kernelwright.knowledge.backends import ROCM
from kernelwright.toolchain import archs
from kernelwright.toolchain.model import Toolchain

_FIX = (
    "Install what it names, if that is a library of the system. Or try another version with --rocm."
)


def probe_toolchain(toolchain: Toolchain, limit: float) -> list[Finding]:
    """Compile a kernel. Raise a Failure if the toolchain is at fault.

    What the machine itself lacks is returned instead: no other download would fix that.
    """
    for name in (part for part in ROCM.sdk_parts if part.endswith(".so")):
        if not any((folder / name).exists() for folder in toolchain.library_dirs):
            raise Failure(Finding(Code.FETCH_FAILED, f"Its {toolchain.title} has no {name}.", _FIX))
    flags = ["-std=c++17", "-O1", *archs.flags(ROCM, ROCM.default_archs), "-x", ROCM.language]
    env = {**dict.fromkeys(COMPILER_VARIABLES), **toolchain.env, "LC_ALL": "C"}
    with tempfile.TemporaryDirectory() as folder:
        # A copy, since hipcc hands the source's path to a shell.
        shutil.copyfile(KERNELS / "sdk.cu", Path(folder, "sdk.cu"))
        command = [toolchain.compiler, *flags, "-c", "sdk.cu", "-o", "sdk.o"]
        result = process.run(command, limit=limit, cwd=Path(folder), env=env)
        if result.ok and Path(folder, "sdk.o").exists():
            return []
    lines = list(clean_lines(result.output.splitlines()))
    findings = output_findings(lines, None, _FIX, rocm=True)
    if own := [finding for finding in findings if finding.code == Code.HOST_TOOLCHAIN]:
        return own[:1]
    reason = next((line for line in lines if "error" in line), result.ending)
    cause = f"Its {toolchain.title} does not compile a kernel here: {reason.strip()[:400]}"
    raise Failure(Finding(Code.FETCH_FAILED, cause, _FIX))
