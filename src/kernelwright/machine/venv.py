"""Makes virtual environments, even where the distribution's Python lacks ensurepip."""

from __future__ import annotations

import sys
from pathlib import Path

from kernelwright.base import process
from kernelwright.base.checks import Code
from kernelwright.base.errors import require_ok


def create_venv(folder: Path, limit: float) -> Path:
    """An empty environment with pip, in place of whatever was there. Returns its Python."""
    command = [sys.executable, "-m", "virtualenv", "--clear", "--no-periodic-update", folder]
    result = process.run(command, limit=limit)
    fix = "Check the folder's permissions and free space."
    require_ok(result, Code.FILE_SYSTEM, f"Could not create a virtual environment in {folder}", fix)
    return folder / "bin/python"


def has_module(python: Path, name: str, limit: float) -> bool:
    program = f"import importlib.util as util; raise SystemExit(not util.find_spec({name!r}))"
    return process.run([python, "-c", program], limit=limit).ok


def pip_variables(index: str | None) -> dict[str, str]:
    # In the environment, since a command line would show an index's credentials to every user.
    quiet = {"PIP_NO_INPUT": "1", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    return {**quiet, "PIP_INDEX_URL": index} if index else quiet
