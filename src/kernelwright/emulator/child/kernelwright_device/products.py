"""Products that take an `out_dtype`, for which torch has no CPU kernels."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

NAMES = ("mm", "bmm", "addmm", "baddbmm")
_HALVES = (torch.float16, torch.bfloat16)


def with_out_dtype(name: str) -> Callable[..., Any]:
    product = getattr(torch, name)

    def kernel(*arguments: Any, **keywords: Any) -> Any:
        *addends, left, right, dtype = arguments
        if left.dtype != right.dtype:
            raise RuntimeError(f"{name}'s factors are {left.dtype} and {right.dtype}")
        if dtype != left.dtype and not (dtype == torch.float32 and left.dtype in _HALVES):
            raise RuntimeError("out_dtype must be the inputs' dtype, or float32 for 16-bit inputs")
        if any(addend.dtype not in (dtype, left.dtype) for addend in addends):
            raise RuntimeError(f"{name}'s addend must have out_dtype or the dtype of its factors")
        return product(*(each.to(dtype) for each in (*addends, left, right)), **keywords)

    return kernel
