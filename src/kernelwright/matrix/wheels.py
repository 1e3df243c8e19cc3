"""Chooses the torch wheel for an entry. pip queries the indexes, so its configuration applies."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from kernelwright.base import process
from kernelwright.base.checks import Code, Finding
from kernelwright.base.errors import Failure
from kernelwright.base.text import without_credentials
from kernelwright.knowledge.backends import CUDA, ROCM, backend_of_wheel
from kernelwright.machine.venv import pip_variables

PYTORCH_INDEX = "https://download.pytorch.org/whl/{build}"


@dataclass(frozen=True)
class Need:
    release: str
    # The folder of PyTorch's index: rocm7.0, cu130 or cpu.
    build: str
    index: str = ""


@dataclass(frozen=True)
class Wheel:
    version: str
    # None for pip's own configured sources.
    index: str | None


def choose_wheel(need: Need, python: Path, torch_index: str | None, limit: float) -> Wheel:
    template = need.index or torch_index or PYTORCH_INDEX
    index = template.replace("{build}", need.build)
    is_rocm = backend_of_wheel(need.build) is ROCM
    # pip's own sources have CPU and CUDA builds, but none for ROCm.
    for source in (index,) if is_rocm else (index, None):
        if fitting := [v for v in _versions(python, source, limit) if _fits(v, need)]:
            best = max(fitting, key=lambda v: (not v.is_prerelease, v.local == need.build, v))
            return Wheel(str(best), source)
    where = without_credentials(index) + ("" if is_rocm else " or from pip's own sources")
    cause = f"torch {need.release} ({need.build}) is not available for this Python from {where}."
    fix = "Check the network, or set `torch-index` (KERNELWRIGHT_TORCH_INDEX) to a mirror."
    raise Failure(Finding(Code.FETCH_FAILED, cause, fix))


def _fits(version: Version, need: Need) -> bool:
    if not SpecifierSet(f"=={need.release}.*", prereleases=True).contains(version):
        return False
    local = version.local or ""
    if backend_of_wheel(need.build) is ROCM:
        return bool(re.search(rf"{re.escape(need.build)}(?!\d)", local))
    # Any build has the headers for a cross check, but a ROCm one would need ROCm to import.
    return local in ("", need.build) or (
        not backend_of_wheel(need.build).is_gpu and backend_of_wheel(local) is CUDA
    )


def _versions(python: Path, index: str | None, limit: float) -> Iterator[Version]:
    """The torch versions on an index. There are none if it does not answer within seconds."""
    command = [python, "-m", "pip", "index", "versions", "torch", "--pre"]
    # Only in its debug output does pip say that one of its indexes did not answer.
    result = process.run(
        [*command, "--retries=0", "--timeout=5", "-vv"], limit=limit, env=pip_variables(index)
    )
    page = (index or "").rpartition("@")[2].rstrip("/") + "/torch/"
    failures = re.findall(r"(?:Could not fetch URL|Location) '?(\S+)", result.output)
    if index and any(page in failure for failure in failures):
        return
    for listed in re.findall(r"^Available versions: (.*)", result.output, re.MULTILINE):
        yield from map(Version, listed.split(", "))
