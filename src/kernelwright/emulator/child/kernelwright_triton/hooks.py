"""Adapts Triton and inductor as they are imported. A Python that imports neither loads nothing else."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType

    from kernelwright.base.child.startup.sitecustomize import ImportHooks


def install(hooks: ImportHooks) -> None:
    def before_inductor(_: object) -> None:
        from . import inductor, run

        for name, patch in inductor.PATCHES.items() if run.has_device() else ():
            hooks.after(name, patch)

    hooks.before("torch._inductor", before_inductor)
    hooks.after("triton", _adapt)
    hooks.after("triton.runtime.interpreter", _watch_interpreter)


def _adapt(triton: ModuleType) -> None:
    from . import releases

    releases.adapt(triton)


def _watch_interpreter(interpreter: ModuleType) -> None:
    from . import releases

    releases.warn_of_interpreter(interpreter)
