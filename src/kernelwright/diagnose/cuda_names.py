"""CUDA's names and headers, and what HIP has in their place."""

from __future__ import annotations

import re

_CUDA_NAME = re.compile(r"(cuda|cu|cublas|cusparse|curand|cufft)[A-Z]\w*|CUBLAS_\w+|cub")
_HEADERS = {
    "math_constants.h": "hip/hip_math_constants.h",
    "device_launch_parameters.h": "",
    "device_functions.h": "",
}


def hip_name(name: str) -> str:
    if re.match(r"(__)?nv_(bfloat|fp8)", name):
        return "__hip_" + name.partition("nv_")[2]
    if not _CUDA_NAME.fullmatch(name):
        return ""
    return re.sub(r"^CU", "HIP", re.sub(r"^(cuda|cu(?!b$)|(?=cub$))", "hip", name))


def hip_lacks(name: str) -> str | None:
    return {"__trap": "Call `__builtin_trap()`."}.get(name)


def is_device_only(name: str) -> bool:
    return name in ("rsqrt", "rsqrtf")


def hip_header(name: str) -> str | None:
    return "hipcub/hipcub.hpp" if name.startswith("cub/") else _HEADERS.get(name)


def header_way_out(name: str) -> str | None:
    return {"mma.h": "Use rocWMMA, from <rocwmma/rocwmma.hpp>."}.get(name)
