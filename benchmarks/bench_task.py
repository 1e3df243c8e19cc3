"""This repository's own task, which is no part of the tool."""

from __future__ import annotations

import shlex
import sys
from pathlib import Path

from invoke.collection import Collection
from invoke.context import Context
from invoke.tasks import task

from kernelwright.tasks import build

_HERE = Path(__file__).parent


@task(pre=[build.full])
def kernels(context: Context) -> None:
    """Check the MegaBlocks ops on the GPU, then time them beside torch and the card's limits."""
    command = shlex.join([sys.executable, str(_HERE / "kernel_speed.py")])
    # With `exec`, the time limit ends the benchmark and not just its shell.
    context.run(
        f"exec {command}",
        env={"PYTHONPATH": str(_HERE.parent / "torch-ext")},
        timeout=900,
        in_stream=False,
    )


bench = Collection("bench", kernels)
