"""Finds CUDA toolkits."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from kernelwright.base.checks import Code, Finding
from kernelwright.base.errors import Failure
from kernelwright.base.text import read_if_present
from kernelwright.base.versions import Release
from kernelwright.knowledge.backends import CUDA
from kernelwright.machine.system import system_path
from kernelwright.toolchain.model import Toolchain, roots_in_variables


def cuda_at(root: Path, origin: str) -> Toolchain | None:
    if not os.access(root / "bin/nvcc", os.X_OK):
        return None
    # conda keeps headers and libraries one level further down.
    tree = next((t for t in (root, root / "targets/x86_64-linux") if _runtime_version(t)), None)
    if tree is None:
        return None
    folders = (tree / name for name in ("lib64", "lib/x86_64-linux-gnu", "lib"))
    libraries = tuple(folder for folder in folders if folder.is_dir())[:1]
    env = {"CUDA_HOME": str(root)}
    return Toolchain(CUDA, tree, root / "bin/nvcc", _runtime_version(tree), origin, env, libraries)


def find_all(site: Path | None) -> list[Toolchain]:
    unique: dict[Path, Toolchain] = {}
    for root, origin in _candidates(site):
        if found := cuda_at(root, origin):
            unique.setdefault(found.root.resolve(), found)
    return list(unique.values())


def choose(site: Path | None, torch_cuda: Release | None) -> Toolchain:
    """The toolkit that CUDA_HOME names, or else the first with torch's major version."""
    for root, variable in roots_in_variables(CUDA):
        if found := cuda_at(root, variable):
            return found
        cause = f"{variable} is {root}, but bin/nvcc or CUDA's headers are missing there."
        raise Failure(Finding(Code.MISSING_SDK_PART, cause, f"Correct or unset {variable}."))
    toolkits = find_all(site)
    if not toolkits:
        fix = "Install the CUDA toolkit of torch's major version, and set CUDA_HOME to it."
        raise Failure(Finding(Code.MISSING_SDK_PART, "No CUDA toolkit was found.", fix))
    fitting = [found for found in toolkits if torch_cuda and found.release[0] == torch_cuda[0]]
    return (fitting or toolkits)[0]


def _candidates(site: Path | None) -> Iterator[tuple[Path, str]]:
    yield from roots_in_variables(CUDA)
    if nvcc := shutil.which("nvcc"):
        yield Path(nvcc).resolve().parent.parent, "PATH"
    for folder in sorted(system_path("/usr/local").glob("cuda*")):
        yield folder, "/usr/local"
    for folder in sorted(site.glob("nvidia/cu[0-9]*")) if site else ():
        yield folder, "NVIDIA's pip packages"


def _runtime_version(tree: Path) -> str:
    header = read_if_present(tree / "include/cuda_runtime_api.h")
    match = re.search(r"#define\s+CUDART_VERSION\s+(\d+)", header)
    return f"{int(match[1]) // 1000}.{int(match[1]) % 1000 // 10}" if match else ""
