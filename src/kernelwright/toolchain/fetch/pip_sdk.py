"""Installs AMD's pip SDK into a virtual environment of its own."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any

from kernelwright import process
from kernelwright.checks import Code, Finding
from kernelwright.errors import Failure
from kernelwright.files import megabytes, read_if_present, size_of, without_credentials
from kernelwright.machine.venv import create_venv
from kernelwright.process import Limits
from kernelwright.progress import Progress, Update
from kernelwright.results import Result
from kernelwright.versions import Release, release

DEFAULT_INDEX = "https://repo.amd.com/rocm/whl-multi-arch/"
_FIX = (
    "Check the network, set KERNELWRIGHT_ROCM_SDK_INDEX to a mirror of AMD's index, or set "
    "KERNELWRIGHT_DEBIAN_MIRROR to take Debian's packages instead."
)


def offers(work: Path, index: str, limit: float) -> dict[Release, str]:
    """The newest patch of each release on the index."""
    python = create_venv(work / "venv", limit)
    command = [python, "-m", "pip", "index", "versions", "rocm", "--retries=1", "--timeout=10"]
    result = process.run(command, limit=limit, env=_pip_variables(index))
    _require(result, f"{index} lists no ROCm SDK")
    listed = re.search(r"Available versions: (.*)", result.output)
    oldest_first = reversed(listed[1].split(", ") if listed else [])
    return {found: text.strip() for text in oldest_first if (found := release(text))}


def install(
    version: str, home: Path, index: str, limits: Limits, progress: Progress
) -> dict[str, Any]:
    python = create_venv(home / "venv", limits.probe)
    log = home / "install.log"
    shown: set[str] = set()

    def show() -> None:
        for line in re.findall(r"(?:Downloading|Using cached) \S+ \(.*\)", read_if_present(log)):
            if line not in shown:
                shown.add(line)
                progress(Update(line=without_credentials(line)))
        progress(Update(doing=f"installing the ROCm SDK {version}"))

    limit = limits.download
    command = [python, "-m", "pip", "install", "--timeout=30", f"rocm[libraries,devel]=={version}"]
    result = process.run(command, limit=limit, env=_pip_variables(index), log=log, tick=show)
    _require(result, "pip could not install the ROCm SDK")
    # Asking for the root unpacks the development files.
    result = process.run([python, "-m", "rocm_sdk", "path", "--root"], limit=limit)
    _require(result, "The ROCm SDK could not unpack itself")
    progress(Update(line=f"the SDK takes {megabytes(size_of(home))}"))
    return {
        "source": "AMD's pip SDK",
        "root": os.path.relpath(Path(result.last_line).resolve(), home.resolve()),
        "loader": [],
        "packages": {"rocm": {"version": version}},
    }


def _pip_variables(index: str) -> dict[str, str]:
    # In the environment, since a command line would show its credentials to every user.
    return {"PIP_INDEX_URL": index, "PIP_NO_INPUT": "1"}


def _require(result: Result, what: str) -> None:
    if not result.ok:
        code = Code.TIMEOUT if result.timed_out else Code.FETCH_FAILED
        cause = without_credentials(f"{what}: {result.ending}")
        raise Failure(Finding(code, cause, _FIX), status=result.status, log=result.log)
