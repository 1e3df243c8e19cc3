"""Build PyTorch GPU extensions, ROCm first, and learn why when they do not build."""

from typing import TYPE_CHECKING, Any

__all__ = ["load"]

if TYPE_CHECKING:
    from kernelwright.jit import load
else:
    # On first use, so that a task does not pay for importing it.
    def __getattr__(name: str) -> Any:
        if name != "load":
            raise AttributeError(f"module 'kernelwright' has no attribute '{name}'")
        from kernelwright.jit import load

        return load
