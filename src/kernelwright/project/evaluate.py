"""Runs a setup.py or build.py in a child process, to learn what it would build."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from kernelwright import process
from kernelwright.backends import CPU, CUDA, ROCM, Backend
from kernelwright.checks import Code
from kernelwright.errors import Failure
from kernelwright.project.model import NAME_THE_SOURCES
from kernelwright.toolchain.archs import backend_of
from kernelwright.toolchain.model import Toolchain

# The folder and version that a script is given if the backend's toolkit is not installed.
_ABSENT = {ROCM: ("/opt/rocm", "7.2.0"), CUDA: ("/usr/local/cuda", "12.8"), CPU: (None, "0.0")}


def evaluate_script(
    script: Path,
    backend: Backend,
    toolkit: Toolchain | None,
    archs: Sequence[str],
    python: Path,
    limit: float,
) -> list[dict[str, Any]]:
    """What the script declares when torch poses as a build for `backend`."""
    home, version = _ABSENT[backend]
    env = {"PYTHONDONTWRITEBYTECODE": "1"}
    if toolkit:
        home, version = str(toolkit.compiler.parent.parent), toolkit.version
        env |= toolkit.env
    targets = (arch for arch in (*archs, *backend.default_archs) if backend_of(arch) is backend)
    request = {
        "script": script,
        "backend": backend.name,
        "home": home,
        "version": version,
        "arch": next(targets, backend.name),
    }
    command = process.child_command(python, "describe_script", request)
    result = process.run(command, limit=limit, cwd=script.parent, env=env)
    declared = process.answers(result)
    if result.timed_out or not (result.ok or declared):
        what = f"{script.name} could not be run"
        raise Failure.of(result, Code.SCRIPT_FAILED, what, NAME_THE_SOURCES)
    return declared
