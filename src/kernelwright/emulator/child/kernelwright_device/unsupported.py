"""Features that would fail far from their cause, and so are refused where they start."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from types import ModuleType
from typing import Any

from .native import refuse_if


def _collectives(c10d: ModuleType) -> None:
    def is_nccl(size: int, rank: int, ranks: list[int], backend: str, *_: Any, **__: Any) -> bool:
        # When no backend is named, torch takes that one for the GPU.
        return "nccl" in backend or backend == "undefined"

    refuse_if(c10d, "_new_process_group_helper", "RCCL, the `nccl` backend", is_nccl)


def _profiler(profiler: ModuleType) -> None:
    def watches_gpu(*_: Any, use_device: str = "", use_cuda: bool = False, **__: Any) -> bool:
        return use_cuda or use_device == "cuda"

    refuse_if(profiler.profile, "__init__", "torch's profiler of the GPU", watches_gpu)


def _extension_loader(loader: ModuleType) -> None:
    def has_kernels(*arguments: Any, **keywords: Any) -> bool:
        call = signature.bind(*arguments, **keywords).arguments
        chosen = call["with_cuda"]
        return any(map(loader._is_cuda_file, call["sources"])) if chosen is None else bool(chosen)

    signature = inspect.signature(loader._jit_compile)
    what = "torch's own `load` and `load_inline` of GPU code, which only test.run builds"
    refuse_if(loader, "_jit_compile", what, has_kernels)


PATCHES: dict[str, Callable[[ModuleType], None]] = {
    "torch.autograd.profiler": _profiler,
    "torch.distributed.distributed_c10d": _collectives,
    "torch.utils.cpp_extension": _extension_loader,
}
