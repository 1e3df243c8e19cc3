"""Installs AMD's pip SDK into a virtual environment of its own."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from kernelwright.base import process
from kernelwright.base.checks import Code
from kernelwright.base.errors import require_ok
from kernelwright.base.files import size_of
from kernelwright.base.progress import Update
from kernelwright.base.text import megabytes, read_if_present, without_credentials
from kernelwright.base.versions import RocmVersions, release
from kernelwright.machine.venv import create_venv, pip_variables
from kernelwright.toolchain.fetch.model import Candidate, FetchContext

# ROCm 10 and later, and the releases before it.
INDEX = "https://stable.repo.amd.com/rocm/whl-next/"
OLD_INDEX = "https://repo.amd.com/rocm/whl-multi-arch/"
_FIX = "Check the network, or set KERNELWRIGHT_ROCM_SDK_INDEX to a mirror of AMD's index."


def candidates(index: str, archs: Sequence[str], work: FetchContext) -> list[Candidate]:
    """The newest patch of each release on the index."""
    limit = work.limits.probe
    python = create_venv(work.folder / "venv", limit)
    command = [python, "-m", "pip", "index", "versions", "rocm", "--retries=0", "--timeout=8"]
    result = process.run(command, limit=limit, env=pip_variables(index))
    require_ok(result, Code.FETCH_FAILED, f"{index} cannot be reached, or lists no ROCm SDK", _FIX)
    listed = re.search(r"Available versions: (.*)", result.output)
    oldest_first = reversed(listed[1].split(", ") if listed else [])
    newest = {found: text.strip() for text in oldest_first if (found := release(text))}
    return [
        Candidate(RocmVersions.of_rocm(rocm), partial(_install, version, index, archs, work))
        for rocm, version in newest.items()
    ]


def _install(
    version: str, index: str, archs: Sequence[str], work: FetchContext, home: Path
) -> dict[str, Any]:
    limits, progress = work.limits, work.progress
    python = create_venv(home / "venv", limits.probe)
    log = work.folder / "sdk-install.log"
    shown: set[str] = set()

    def show() -> None:
        for line in re.findall(r"(?:Downloading|Using cached) \S+ \(.*\)", read_if_present(log)):
            if line not in shown:
                shown.add(line)
                progress(Update(line=without_credentials(line)))
        progress(Update(doing=f"installing the ROCm SDK {version}"))

    limit = limits.download
    extras = ",".join(["libraries", "devel", *(f"device-{arch}" for arch in archs)])
    command = [python, "-m", "pip", "install", "--timeout=30", f"rocm[{extras}]=={version}"]
    result = process.run(command, limit=limit, env=pip_variables(index), log=log, tick=show)
    require_ok(result, Code.FETCH_FAILED, "pip could not install the ROCm SDK", _FIX)
    progress(Update(doing="unpacking the SDK's development files"))
    for words in (["init"], ["path", "--root"]):
        result = process.run([python, "-m", "rocm_sdk", *words], limit=limit)
        require_ok(result, Code.FETCH_FAILED, f"`rocm-sdk {' '.join(words)}` failed", _FIX)
    progress(Update(line=f"the SDK takes {megabytes(size_of(home))}"))
    return {
        "source": "AMD's pip SDK",
        "root": os.path.relpath(Path(result.last_line).resolve(), home.resolve()),
        "loader": [],
        "packages": {"rocm": {"version": version}},
    }
