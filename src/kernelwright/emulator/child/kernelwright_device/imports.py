"""What is changed in which module, as soon as it has been loaded."""

from __future__ import annotations

from collections.abc import Callable
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from . import features, native


def _bind(module: ModuleType) -> None:
    from . import bindings

    bindings.install(module)


def _finish(module: ModuleType) -> None:
    from . import ops, tensors

    ops.install()
    tensors.install()


CHANGES: dict[str, Callable[[ModuleType], None]] = {
    "torch._C": _bind,
    "torch": _finish,
    **features.CHANGES,
}


def change_when_loaded(spec: ModuleSpec) -> None:
    if spec.name.startswith("torch") and not _is_of_our_torch(spec):
        return
    # These modules are plain files, so each has a loader of its own.
    loader: Any = spec.loader
    create, execute = loader.create_module, loader.exec_module

    def create_module(spec: ModuleSpec) -> Any:
        if spec.name == "torch._C":
            native.install()
        return create(spec)

    def exec_module(module: ModuleType) -> None:
        execute(module)
        CHANGES[spec.name](module)

    loader.create_module, loader.exec_module = create_module, exec_module


def _is_of_our_torch(spec: ModuleSpec) -> bool:
    """A test may start another interpreter, whose torch the device was not compiled for."""
    folders = Path(spec.origin or "").parents
    return any(
        folder.name == "torch" and folder.samefile(native.TORCH_FOLDER) for folder in folders
    )
