"""Lists the visible GPUs, as torch sees them or as NVIDIA's driver does."""

from __future__ import annotations

import ctypes
import json
import sys
from typing import Any

CAPABILITY_MAJOR, CAPABILITY_MINOR = 75, 76


def from_torch() -> list[dict[str, Any]]:
    import torch

    gpus = []
    for index in range(torch.cuda.device_count() if torch.cuda.is_available() else 0):
        gpu = torch.cuda.get_device_properties(index)
        arch = gpu.gcnArchName if torch.version.hip else f"sm_{gpu.major}{gpu.minor}"
        gpus.append({"name": gpu.name, "arch": arch.partition(":")[0]})
    return gpus


def from_nvidia_driver() -> list[dict[str, Any]]:
    driver = ctypes.CDLL("libcuda.so.1")
    count, device, major, minor = (ctypes.c_int() for _ in range(4))
    if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)):
        return []
    gpus = []
    for index in range(count.value):
        name = ctypes.create_string_buffer(256)
        driver.cuDeviceGet(ctypes.byref(device), index)
        driver.cuDeviceGetName(name, len(name), device)
        driver.cuDeviceGetAttribute(ctypes.byref(major), CAPABILITY_MAJOR, device)
        driver.cuDeviceGetAttribute(ctypes.byref(minor), CAPABILITY_MINOR, device)
        gpus.append({"name": name.value.decode(), "arch": f"sm_{major.value}{minor.value}"})
    return gpus


if __name__ == "__main__":
    source = from_torch if json.loads(sys.argv[1]) == "torch" else from_nvidia_driver
    print("\nkernelwright-answer", json.dumps(source()))
