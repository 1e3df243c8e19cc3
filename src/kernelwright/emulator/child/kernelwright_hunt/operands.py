"""The values that a comparison saw, and where they lay."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from . import engine

# Where C++'s name for a dtype, in small letters, is not Python's.
_DTYPES = {
    "byte": "uint8",
    "char": "int8",
    "complexhalf": "chalf",
    "complexfloat": "cfloat",
    "complexdouble": "cdouble",
}


@dataclass(frozen=True)
class Operand:
    # A copy on the host.
    values: torch.Tensor
    # Zero if it is not known to come from the device.
    address: int
    # In bytes.
    strides: Sequence[int]

    def element(self, index: Sequence[int]) -> tuple[int, int]:
        """The address and size for an index of the broadcast shape. Zero if that is unknown."""
        axes = zip(index[::-1], self.values.shape[::-1], self.strides[::-1], strict=False)
        offset = sum(n * stride for n, size, stride in axes if size > 1)
        return (self.address + offset if self.address else 0), self.values.element_size()


def _if_followed(address: int) -> int:
    return address if engine.device().emulated_device_is_followed(ctypes.c_void_p(address)) else 0


def dtype_named(name: str) -> torch.dtype:
    dtype: torch.dtype = getattr(torch, _DTYPES.get(name.lower(), name.lower()))
    return dtype


def from_bytes(content: bytes, dtype: torch.dtype) -> torch.Tensor:
    return torch.frombuffer(bytearray(content), dtype=dtype)


def _read(
    address: int, dtype: torch.dtype, sizes: Sequence[int], strides: Sequence[int]
) -> torch.Tensor:
    last = sum((size - 1) * stride for size, stride in zip(sizes, strides, strict=True))
    flat = from_bytes(engine.read(address, last + dtype.itemsize), dtype)
    return flat.as_strided(sizes, [stride // dtype.itemsize for stride in strides])


def kept_operand(kept: dict[str, Any]) -> Operand:
    """One that `native/torch/hunt/comparisons.cpp` has kept."""
    values = _read(kept["copy"], dtype_named(kept["type"]), kept["sizes"], kept["strides"])
    return Operand(values, kept["address"], kept["strides"])


def operand_of(value: Any) -> Operand | None:
    """For a dense tensor or a NumPy array that has elements."""
    if type(value).__name__ == "ndarray" and value.size:
        return Operand(
            torch.from_numpy(value.copy()), _if_followed(value.ctypes.data), value.strides
        )
    if type(value) not in (torch.Tensor, torch.nn.Parameter) or value.layout != torch.strided:
        return None
    if value.is_conj() or value.is_neg() or not (value.numel() and value.data_ptr()):
        return None
    strides = [stride * value.element_size() for stride in value.stride()]
    values = _read(value.data_ptr(), value.dtype, value.shape, strides)
    return Operand(values, _if_followed(value.data_ptr()), strides)
