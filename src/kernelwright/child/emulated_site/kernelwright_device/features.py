"""Features that would fail far from their cause, and so are refused where they start."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

from .native import lacking, refuse


def _refuse_if(owner: Any, name: str, what: str, needs_it: Callable[..., bool]) -> None:
    original = getattr(owner, name)

    @functools.wraps(original)
    def checked(*arguments: Any, **keywords: Any) -> Any:
        if needs_it(*arguments, **keywords):
            refuse(what)
        return original(*arguments, **keywords)

    setattr(owner, name, checked)


def _inductor(scheduler: ModuleType) -> None:
    what = "torch.compile's inductor backend, which needs Triton"
    _refuse_if(scheduler.Scheduler, "create_backend", what, lambda _, device: device.type == "cuda")


def _triton(driver: Any) -> None:
    driver._create_driver = lacking("Triton")


def _collectives(c10d: ModuleType) -> None:
    def is_nccl(size: int, rank: int, ranks: list[int], backend: str, *_: Any, **__: Any) -> bool:
        return "nccl" in backend

    _refuse_if(c10d, "_new_process_group_helper", "RCCL, the `nccl` backend", is_nccl)


def _profiler(profiler: ModuleType) -> None:
    what = "torch's profiler of the GPU"
    _refuse_if(profiler.profile, "_prepare_trace", what, lambda self: self.use_device == "cuda")


CHANGES: dict[str, Callable[[ModuleType], None]] = {
    "torch._inductor.scheduler": _inductor,
    "torch.autograd.profiler": _profiler,
    "torch.distributed.distributed_c10d": _collectives,
    "triton.runtime.driver": _triton,
}
