"""Whether a CUDA toolkit has the headers that torch's own include."""

from __future__ import annotations

from pathlib import Path

from kernelwright.builder.mirror import includes
from kernelwright.knowledge.backends import CUDA
from kernelwright.machine.torch import Torch
from kernelwright.project.model import Extension
from kernelwright.toolchain.model import Toolchain


def missing_from(toolkit: Toolchain, torch: Torch) -> list[str]:
    """The headers that neither the toolkit has, nor NVIDIA's pip packages beside torch."""
    folders: list[Path] = [toolkit.root / "include", *torch.site.glob("nvidia/*/include")]
    needed = (part for part in CUDA.sdk_parts if part.endswith(".h"))
    return [name for name in needed if not any((folder / name).exists() for folder in folders)]


def suffice_for(extension: Extension, toolkit: Toolchain, torch: Torch) -> bool:
    """Whether none is missing, or the extension seems to do without those that are."""
    if not (missing := missing_from(toolkit, torch)):
        return True
    names = includes.scan(extension, [torch.folder]).headers
    return not any(name in missing or name.startswith("ATen/cuda/") for name in names)
