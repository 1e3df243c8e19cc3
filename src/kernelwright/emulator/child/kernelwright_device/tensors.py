"""The parts of torch.cuda and of storages that a GPU build sets up in C++."""

from __future__ import annotations

import json
from typing import Any

import torch

from . import bindings, native

_STORAGE: Any = torch.UntypedStorage
_BASE: Any = torch._C.StorageBase


def _device_properties(device: int) -> bindings.DeviceProperties:
    return bindings.DeviceProperties(**json.loads(native.library().emulated_device_properties()))


def _new_storage(cls: type, *arguments: Any, **keywords: Any) -> Any:
    device = keywords.get("device")
    if device is None or torch.device(device).type != "cuda":
        return _BASE.__new__(cls, *arguments, **keywords)
    [content] = arguments or [0]
    with torch.utils._python_dispatch._disable_current_modes():
        make: Any = torch.empty if isinstance(content, int) else torch.tensor
        return make(content, dtype=torch.uint8, device=device).untyped_storage()


def _empty_strided(size: tuple[int, ...], stride: tuple[int, ...], dtype: torch.dtype) -> Any:
    return torch.empty_strided(size, stride, dtype=dtype, device="cuda")


def _resize_storage(storage: Any, size: int) -> Any:
    if storage.device.type != "cuda":
        return _BASE.resize_(storage, size)
    torch.ops.emulated_device.resize_storage(storage, size)
    return storage


class _TypedTensor(type):
    """A type such as torch.cuda.FloatTensor. A CPU build has these, but refuses to call them."""

    original: Any

    def __call__(cls, *arguments: Any) -> Any:
        return torch.empty(0, dtype=cls.original.dtype, device="cuda").new(*arguments)

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, cls.original)

    def __getattr__(cls, name: str) -> Any:
        return getattr(cls.original, name)


def _replace_typed_tensors() -> None:
    for name, original in list(vars(torch.cuda).items()):
        if name.endswith("Tensor") and original in torch._tensor_classes:
            # Tensor.type() takes any class that has the full name.
            setattr(
                torch.cuda, name, _TypedTensor(f"torch.cuda.{name}", (), {"original": original})
            )
    what = "a GPU type as the default tensor type, in a CPU build of torch"
    native.refuse_if(torch._C, "_set_default_tensor_type", what, lambda t: type(t) is _TypedTensor)


def install() -> None:
    cuda: Any = torch.cuda
    cuda.default_generators = (torch.ops.emulated_device.default_generator(),)
    cuda._get_device_properties = _device_properties
    # It would count the machine's real GPUs, and obey the variables that hide them.
    cuda._device_count_amdsmi = lambda: 1
    # It would warn that MIOpen is missing.
    torch.backends.cudnn.is_acceptable = lambda tensor: False
    if not native.IS_CUDA_BUILD:
        _replace_typed_tensors()
    # The code that inductor writes allocates with it.
    vars(torch._C._dynamo.guards)["_empty_strided_cuda"] = _empty_strided
    _STORAGE.__new__ = _new_storage
    _STORAGE.resize_ = _resize_storage
    _STORAGE._share_cuda_ = native.lacking("GPU tensors that processes share")
