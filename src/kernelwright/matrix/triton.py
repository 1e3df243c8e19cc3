"""Keeps pip from replacing the Triton that a ROCm or CUDA torch has brought into a session's venv."""

from __future__ import annotations

from pathlib import Path

from kernelwright.base.files import write_atomically
from kernelwright.machine.triton import read_triton


def protect_triton(venv: Path) -> list[str]:
    """The requirement, if any, with which an install fails if it asks for another Triton.

    ROCm's has another name, such as triton-rocm, so pip would write PyPI's `triton` over its files.
    An empty distribution of that name tells pip that it is there.
    """
    file = next(venv.glob("lib/*/site-packages/triton/__init__.py"), None)
    if file is None or not (installed := read_triton(file).distributions):
        return []
    version = next(iter(installed.values()))
    if "triton" not in installed:
        folder = file.parents[1] / f"triton-{version}.dist-info"
        metadata = f"Metadata-Version: 2.1\nName: triton\nVersion: {version}\n"
        write_atomically(folder / "METADATA", metadata)
        write_atomically(folder / "RECORD", f"{folder.name}/METADATA,,\n{folder.name}/RECORD,,\n")
    return [f"triton==={version}"]
