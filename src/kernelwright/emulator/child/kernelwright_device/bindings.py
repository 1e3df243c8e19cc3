"""What a ROCm build has in torch._C. With these, torch.cuda runs as it was written.

This is imported halfway through `import torch`, when little more than torch._C exists.
"""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Callable
from functools import cache, partial
from types import SimpleNamespace
from typing import Any

from . import native
from .native import lacking, refuse

_C: Any = sys.modules["torch._C"]
# The names that only a GPU build has, by their prefixes, and what they are for.
_FEATURES = {
    "_CUDAGraph": "HIP graphs",
    "_graph_pool_handle": "HIP graphs",
    "_MemPool": "memory pools",
    "_nccl_": "RCCL",
    "_scatter": "torch.cuda.comm",
    "_gather": "torch.cuda.comm",
    "_broadcast_coalesced": "torch.cuda.comm",
    "_gds_": "direct storage",
    "_cuda_": "",
}


class StreamBase(_C.Stream):  # type: ignore[misc]
    def __new__(cls, priority: int = 0, stream_ptr: int | None = None, **ids: int) -> Any:
        if stream_ptr is not None:
            ids = {**_ids(_C.Stream("cuda")), "stream_id": stream_ptr}
        return super().__new__(cls, **(ids or _ids(_C.Stream("cuda", priority=priority))))

    @property
    def cuda_stream(self) -> int:
        return int(self.stream_id)

    @property
    def priority(self) -> int:
        priority = ctypes.c_int()
        handle = ctypes.c_void_p(self.stream_id)
        native.call_hip("hipStreamGetPriority", handle, ctypes.byref(priority))
        return priority.value

    @staticmethod
    def priority_range() -> tuple[int, int]:
        return 0, -1


class EventBase(_C.Event):  # type: ignore[misc]
    def __new__(cls, enable_timing: bool = False, interprocess: bool = False, **_: bool) -> Any:
        if interprocess:
            refuse("events that processes share")
        return super().__new__(cls, "cuda", enable_timing=enable_timing)

    @property
    def cuda_event(self) -> int:
        return int(self.event_id)

    def elapsed_time(self, end: EventBase) -> float:
        """torch.Event's own takes no subclass."""
        milliseconds = ctypes.c_float()
        handles = (ctypes.c_void_p(event.event_id) for event in (self, end))
        native.call_hip("hipEventElapsedTime", ctypes.byref(milliseconds), *handles)
        return milliseconds.value


class DeviceProperties(SimpleNamespace):
    uuid = "00000000-0000-0000-0000-000000000000"


class CudaRuntime:
    """torch.cuda.cudart()."""

    def cudaMemGetInfo(self, device: int) -> tuple[int, int]:
        free, total = ctypes.c_size_t(), ctypes.c_size_t()
        native.call_hip("hipMemGetInfo", ctypes.byref(free), ctypes.byref(total))
        return free.value, total.value

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("cuda"):
            raise AttributeError(name)
        return lacking(f"torch.cuda.cudart().{name}")


def _ids(stream: Any) -> dict[str, int]:
    return {name: getattr(stream, name) for name in ("stream_id", "device_index", "device_type")}


def _set_device(index: int) -> int:
    if index > 0:
        refuse(f"a second GPU (cuda:{index})")
    return -1 if index < 0 else 0


def _stream(stream_id: int, device: int) -> tuple[int, int, int]:
    """A stream as torch.cuda takes it: its id, its device, and the number of that device's type."""
    _set_device(device)
    return stream_id, 0, _C._autograd.DeviceType.CUDA.value


def _nothing(*_: object) -> None:
    """For what has no meaning here: nothing is cached, pending or profiled."""


@cache
def _fork_function(name: str) -> Callable[[], bool]:
    """One of torch::utils, called for `cuda`. Every build has them, but a CPU build binds none."""
    symbol = f"_ZN5torch5utils{len(name)}{name}EN3c1010DeviceTypeE"
    function = ctypes.PyDLL(_C.__file__)[symbol]
    function.restype = ctypes.c_bool
    return partial(function, _C._autograd.DeviceType.CUDA.value)


def _start_runtime() -> None:
    """From now on, a forked child cannot use the GPU."""
    _fork_function("register_fork_handler_for_device_init")()


def _count_devices() -> int:
    _start_runtime()
    return 1


def _blas_handle() -> int | None:
    handle = ctypes.c_void_p()
    if native.library().torch_get_current_cuda_blas_handle(ctypes.byref(handle)):
        native.refuse("torch's handle of hipBLAS")
    return handle.value


_FUNCTIONS: dict[str, Any] = {
    "_cuda_init": _start_runtime,
    "_cuda_isInBadFork": lambda: _fork_function("is_device_in_bad_fork")(),
    "_cuda_getDeviceCount": _count_devices,
    "_cuda_getDevice": lambda: 0,
    "_cuda_setDevice": _set_device,
    # torch.compile tells these apart by their identity.
    "_cuda_exchangeDevice": lambda device: _set_device(device),
    "_cuda_maybeExchangeDevice": lambda device: _set_device(device),
    "_cuda_hasPrimaryContext": lambda device: device == 0,
    "_cuda_canDeviceAccessPeer": lambda device, peer: False,
    "_cuda_getArchFlags": lambda: native.SETTINGS["arch"],
    "_cuda_synchronize": lambda: native.call_hip("hipDeviceSynchronize"),
    "_cuda_getCurrentRawStream": lambda device: _C._accelerator_getStream(0).stream_id,
    "_cuda_getCurrentStream": lambda device: _stream(_C._cuda_getCurrentRawStream(0), device),
    "_cuda_getDefaultStream": lambda device: _stream(0, device),
    "_cuda_getStreamFromExternal": _stream,
    "_cuda_setStream": lambda **ids: _C._accelerator_setStream(_C.Stream(**ids)),
    "_cuda_isCurrentStreamCapturing": lambda: False,
    "_cuda_memoryStats": _C._accelerator_getDeviceStats,
    "_cuda_resetPeakMemoryStats": _C._accelerator_resetPeakStats,
    "_cuda_resetAccumulatedMemoryStats": _C._accelerator_resetAccumulatedStats,
    "_cuda_getAllocatorBackend": lambda: "native",
    "_cuda_cudaCachingAllocator_is_enabled": lambda: True,
    "_cuda_isHistoryEnabled": lambda: False,
    "_cuda_get_sync_debug_mode": lambda: 0,
    "_cuda_emptyCache": _nothing,
    "_cuda_getCurrentBlasHandle": _blas_handle,
    "_cuda_clearCublasWorkspaces": _nothing,
    "_cuda_ipc_collect": _nothing,
    "_cuda_sleep": _nothing,
    "_host_emptyCache": _nothing,
    "_CudaStreamBase": StreamBase,
    "_CudaEventBase": EventBase,
    "_CudaDeviceProperties": DeviceProperties,
    "_cudart": CudaRuntime(),
    "_nvtx": SimpleNamespace(
        **dict.fromkeys(("rangePushA", "rangePop", "rangeStartA", "rangeEnd", "markA"), _nothing)
    ),
    "_cudnn": None,
    "_has_cuda": True,
    "_has_gds": True,  # Or torch would insist that the stand-ins for it do not exist.
    "_has_cudnn": False,
    "_has_cusparselt": False,
    "_has_magma": False,
    "_can_use_flash_attention": lambda *_: False,
    "_can_use_mem_efficient_attention": lambda *_: False,
    "_can_use_cudnn_attention": lambda *_: False,
}


@cache
def _stand_in(name: str) -> Any:
    for prefix, feature in _FEATURES.items():
        if name.startswith(prefix):
            return lacking(feature or f"torch._C.{name}")
    raise AttributeError(f"module 'torch._C' has no attribute '{name}'")


def install(module: Any) -> None:
    # A CUDA build's own functions would call NVIDIA's runtime.
    for name in [name for name in vars(module) if name.startswith(tuple(_FEATURES))]:
        delattr(module, name)
    vars(module).update(_FUNCTIONS, __getattr__=_stand_in)
    # TorchScript would compile fused kernels for the GPU as it runs.
    module._jit_override_can_fuse_on_gpu(False)

    version: Any = sys.modules["torch.version"]
    version.cuda, version.hip = None, native.SETTINGS["hip"]
    if hasattr(version, "rocm"):
        version.rocm = native.SETTINGS["hip"]
