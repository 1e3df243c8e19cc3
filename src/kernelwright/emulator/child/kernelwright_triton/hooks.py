"""Adapts Triton as it is imported. A Python that imports no Triton loads nothing else."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType

    from kernelwright.base.child.startup.sitecustomize import ImportHooks


def install(hooks: ImportHooks) -> None:
    hooks.after("triton", _adapt)
    hooks.after("triton.runtime.interpreter", _watch_interpreter)


def _adapt(triton: ModuleType) -> None:
    from . import releases

    releases.adapt(triton)


def _watch_interpreter(interpreter: ModuleType) -> None:
    from . import releases

    releases.warn_of_interpreter(interpreter)
