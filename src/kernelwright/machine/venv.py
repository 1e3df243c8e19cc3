"""Makes virtual environments, even where the distribution's Python lacks ensurepip."""

from __future__ import annotations

import sys
from pathlib import Path

from kernelwright import process
from kernelwright.checks import Code
from kernelwright.errors import Failure


def create_venv(folder: Path, limit: float) -> Path:
    """An empty environment with pip, in place of whatever was there. Returns its Python."""
    command = [sys.executable, "-m", "virtualenv", "--clear", "--no-periodic-update", folder]
    result = process.run(command, limit=limit)
    if not result.ok:
        fix = "Check the folder's permissions and free space."
        raise Failure.of(
            result, Code.FILE_SYSTEM, f"Could not create a virtual environment in {folder}", fix
        )
    return folder / "bin/python"
