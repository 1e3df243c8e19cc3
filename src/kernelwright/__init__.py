"""Build PyTorch GPU extensions, ROCm first, and learn why when they do not build."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

# BuildExtension is public too, but it needs torch, which `import *` must not.
__all__ = [
    "Artifact",
    "Check",
    "Finding",
    "Report",
    "Run",
    "StageFailed",
    "load",
    "load_inline",
    "stage",
]

if TYPE_CHECKING:
    from kernelwright.base.checks import Artifact, Check, Finding, Report
    from kernelwright.drop_ins.build_extension import BuildExtension as BuildExtension
    from kernelwright.drop_ins.load import load, load_inline
    from kernelwright.registry.declare import stage
    from kernelwright.registry.run import Run
    from kernelwright.registry.task import StageFailed
else:
    _MODULES = {
        **dict.fromkeys(("Artifact", "Check", "Finding", "Report"), "base.checks"),
        "Run": "registry.run",
        "StageFailed": "registry.task",
        "BuildExtension": "drop_ins.build_extension",
        **dict.fromkeys(("load", "load_inline"), "drop_ins.load"),
        "stage": "registry.declare",
    }

    # Names are imported on first use, so that `load` does not have to import Invoke.
    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'kernelwright' has no attribute '{name}'")
        if name == "stage":
            # Ours are declared first, so that a user's stage of the same name replaces ours.
            import_module("kernelwright.stages")
        return getattr(import_module(f"kernelwright.{_MODULES[name]}"), name)
