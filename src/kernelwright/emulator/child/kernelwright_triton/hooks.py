"""Adapts Triton as it is imported. A Python that imports no Triton loads nothing else."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType

    from kernelwright.base.child.startup.sitecustomize import ImportHooks


def install(hooks: ImportHooks) -> None:
    hooks.after("triton", _adapt)


def _adapt(triton: ModuleType) -> None:
    from . import releases

    releases.adapt(triton)
