"""Adds the device as torch is imported. A Python that imports no torch loads nothing else."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType

    from kernelwright.base.child.startup.sitecustomize import ImportHooks


def install(hooks: ImportHooks) -> None:
    def before_torch(spec: ModuleSpec) -> None:
        from . import native, unsupported

        # A test may start another interpreter, whose torch the device was not compiled for.
        if native.TORCH_FOLDER.samefile(os.path.dirname(spec.origin or "")):  # noqa: PTH120
            hooks.before("torch._C", native.install)
            patches = {"torch._C": _add_bindings, "torch": _add_ops, **unsupported.PATCHES}
            for name, patch in patches.items():
                hooks.after(name, patch)
            hooks.after("torch.utils.cpp_extension", _report_rocm)

    hooks.before("torch", before_torch)


def _report_rocm(cpp_extension: ModuleType) -> None:
    """torch sets these from the machine. Loaders and `_compile_kernel` choose their flags by them."""
    from . import native

    home = native.SETTINGS["rocm"]
    vars(cpp_extension).update(IS_HIP_EXTENSION=True, ROCM_HOME=home, CUDA_HOME=None)


def _add_bindings(module: ModuleType) -> None:
    from . import bindings

    bindings.install(module)


def _add_ops(torch: ModuleType) -> None:
    from . import ops, tensors

    ops.install()
    tensors.install()
