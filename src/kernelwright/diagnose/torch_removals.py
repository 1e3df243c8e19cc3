"""What torch has removed from its C++ API, and what to write in its place."""

from __future__ import annotations

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Removal:
    since: tuple[int, int]
    advice: str
    new: str = ""
    headers: tuple[str, ...] = ()


_NAMES = {
    "AT_CHECK": Removal((1, 5), "Write `TORCH_CHECK`.", "TORCH_CHECK", ("c10/util/Exception.h",)),
    "THCudaCheck": Removal(
        (1, 11), "Write `C10_CUDA_CHECK`.", "C10_CUDA_CHECK", ("c10/cuda/CUDAException.h",)
    ),
    "THCCeilDiv": Removal((1, 11), "Write `at::ceil_div`.", "at::ceil_div", ("ATen/ceil_div.h",)),
}
_ATEN = ("ATen/ATen.h", "ATen/cuda/CUDAContext.h")
_METHODS = {
    "data": Removal((2, 14), "Write `data_ptr<T>()`.", "data_ptr"),
    "type": Removal((2, 6), "Give AT_DISPATCH_* `scalar_type()`.", "scalar_type"),
}


def removed_name(name: str) -> Removal | None:
    if name not in _NAMES and re.fullmatch(r"THC(State|uda\w+|Tensor\w*)", name):
        return Removal((1, 11), "Use at::Tensor and ATen's functions.")
    return _NAMES.get(name)


def removed_header(name: str) -> Removal | None:
    if name.startswith(("TH/", "THC/", "THH/")):
        return Removal((1, 11), "Include <ATen/ATen.h> and <ATen/cuda/CUDAContext.h>.", "", _ATEN)
    return None


def removed_method(name: str) -> Removal | None:
    return _METHODS.get(name)
