"""Keeps Triton from the GPU that torch only pretends to have. Its real driver would crash."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType, SimpleNamespace
from typing import Any


def fake_triton(on_launch: Callable[[], object]) -> None:
    """Once it is imported, it describes the pretended GPU, and a launch only calls `on_launch`."""

    class Loader(SourceFileLoader):
        def exec_module(self, module: ModuleType) -> None:
            super().exec_module(module)
            # A project may have a package of its own by this name.
            if hasattr(module, "KernelInterface"):
                module.KernelInterface.__getitem__ = lambda *_: lambda *_, **__: on_launch()
                module.driver.set_active(_driver())

    def find_spec(name: str, path: Sequence[str] | None, _: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "triton.runtime" else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = Loader(name, spec.loader.path)
        return spec

    sys.meta_path.insert(0, SimpleNamespace(find_spec=find_spec))


def _driver() -> SimpleNamespace:
    import torch

    def get_current_target() -> Any:
        gpu, target = torch.cuda.get_device_properties(), sys.modules["triton.backends.compiler"]
        if torch.version.hip:
            return target.GPUTarget("hip", gpu.name.partition(":")[0], gpu.warp_size)
        return target.GPUTarget("cuda", 10 * gpu.major + gpu.minor, gpu.warp_size)

    return SimpleNamespace(
        get_current_target=get_current_target,
        get_current_device=lambda: 0,
        get_active_torch_device=lambda: torch.device("cuda", 0),
    )
