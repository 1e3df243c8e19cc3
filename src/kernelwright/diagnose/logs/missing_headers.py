"""Why a header was not found: the project's mistake, or a part that this machine lacks."""

from __future__ import annotations

import re
from dataclasses import replace

from kernelwright.checks import Code, Finding
from kernelwright.diagnose.logs.knowledge import Knowledge

_NOT_FOUND = re.compile(
    r"'([^']+)' file not found|^(.+): No such file or directory|cannot open source file \"([^\"]+)\""
)
_STANDARD_HEADER = re.compile(
    r"c(math|stdlib|stdint|stddef|string|assert|stdio)|algorithm|complex|iostream|limits|memory"
    r"|new|string|type_traits|utility|vector|stdlib\.h|math\.h"
)
_ROCM_PARTS = {
    "thrust": "rocthrust",
    "hip": "hip",
    "roctracer": "roctracer",
    **{name: name for name in ("hipcub", "rocprim", "hipblaslt", "hipblas", "hipblas-common")},
    **{name: name for name in ("hipsparse", "hipsolver", "rocblas", "hiprand", "rocrand")},
    **{name: name for name in ("rocwmma", "rccl", "miopen", "hipfft", "hipsparselt", "rocsolver")},
}
_CUDA_ONLY_HEADER = re.compile(
    r"(mma|nvml|cuda_pipeline\w*|cuda_awbarrier\w*|cudaTypedefs|cuda_occupancy|sm_\d+_\w+)\.h"
    r"|(cuda|nv|cutlass|cute|cooperative_groups)/.*"
)
_CUDA_HEADER = re.compile(
    r"(cuda(_runtime(_api)?|_fp(4|6|8|16)|_bf16|_profiler_api)?|cublas(_v2|_api|Lt|Xt)?"
    r"|cusparse(_v2|Lt)?|cusolver(Dn|Sp|_common)|curand(_kernel|_normal|_uniform|_philox4x32_x)?"
    r"|cufft(Xt|w)?|cudnn(_\w+)?|cuComplex|driver_types|vector_types|math_constants"
    r"|cooperative_groups|nvrtc|nvToolsExt)\.h|(cub|thrust|c10/cuda|ATen/cuda|crt|nvtx3)/.*"
)
_ADD_OR_CORRECT = (
    "Create it, correct the name, or add its folder to `include` under [tool.kernelwright]."
)


def missing_header_in(error_text: str) -> str | None:
    match = _NOT_FOUND.search(error_text)
    return (match[1] or match[2] or match[3]) if match else None


def explain_missing(header: str, known: Knowledge, *, is_own: bool) -> Finding:
    """`is_own` says whether the include is in one of the project's files."""
    cause = f"The header {header} was not found."
    finding = (
        _of_the_host(header, cause, is_own=is_own)
        or _of_the_project(header, cause, known, is_own=is_own)
        or _of_torch(header, cause, known)
        or _of_a_toolkit(header, cause, known)
        or Finding(Code.MISSING_HEADER, cause, _ADD_OR_CORRECT)
    )
    return replace(finding, header=header)


def _of_the_host(header: str, cause: str, *, is_own: bool) -> Finding | None:
    if header in ("Python.h", "pyconfig.h"):
        fix = "Install Python's headers (`apt install python3-dev`, `dnf install python3-devel`)."
        return Finding(Code.HOST_TOOLCHAIN, cause, fix)
    if _STANDARD_HEADER.fullmatch(header) or (header.startswith("bits/") and not is_own):
        cause = f"The C++ library's <{header}> was not found: clang takes the newest GCC installed."
        fix = "Install libstdc++-N-dev for the highest N in /usr/lib/gcc/x86_64-linux-gnu/."
        return Finding(Code.HOST_TOOLCHAIN, cause, fix)
    return None


def _of_the_project(header: str, cause: str, known: Knowledge, *, is_own: bool) -> Finding | None:
    if folder := known.folder_of_header(header):
        fix = f'Add it to the include path: `include = ["{folder}"]` under [tool.kernelwright].'
        return Finding(Code.MISSING_HEADER, f"{cause} It is in {folder}.", fix)
    is_for_gpu = header.partition("/")[0] in _ROCM_PARTS or _CUDA_HEADER.fullmatch(header)
    if is_own and is_for_gpu and not known.has_toolkit:
        fix = f"If it is a GPU toolkit's, leave it out of the cpu build. If not: {_ADD_OR_CORRECT}"
        return Finding(Code.MISSING_HEADER, cause, fix)
    return None


def _of_torch(header: str, cause: str, known: Knowledge) -> Finding | None:
    if meant := known.torch_header_like(header):
        return Finding(Code.MISSING_HEADER, cause, f"Correct the name: torch has {meant}.")
    unknown = Finding(
        Code.MISSING_HEADER, cause, "Correct the name: this torch has no such header."
    )
    if header.endswith("impl/cuda_cmake_macros.h"):
        return Finding(Code.WRONG_TORCH, cause, "Install a CUDA build of torch.")
    if header.startswith(("c10/cuda/", "ATen/cuda/")) and not known.rocm:
        return unknown
    if not header.startswith(("c10/hip/", "ATen/hip/")):
        return None
    if not known.cross:
        fix = "Check the name, and that torch is a ROCm build; only those have these headers."
        return Finding(Code.WRONG_TORCH, cause, fix)
    fix = "Check the name. A cross build has only the headers that torch also has for CUDA."
    return Finding(Code.CROSS_BUILD_LIMIT, cause, fix) if known.is_written(header) else unknown


def _of_a_toolkit(header: str, cause: str, known: Knowledge) -> Finding | None:
    top = header.partition("/")[0]
    is_installed = top != header and known.sdk_has_folder(top)
    is_cuda_only = known.rocm and "/cuda/" in header
    if is_installed and not is_cuda_only:
        return Finding(Code.MISSING_HEADER, cause, f"Correct the name: {top}/ has no such header.")
    may_be_rocm = known.rocm or (top != "thrust" and not (known.is_ours and known.has_toolkit))
    if top in _ROCM_PARTS and not is_installed and may_be_rocm:
        fix = (
            f"Install ROCm's {_ROCM_PARTS[top]} development package (with AMD's pip SDK, "
            "`rocm[devel]` and then `rocm-sdk init`), and check that ROCM_PATH points at it."
        )
        return Finding(Code.MISSING_SDK_PART, cause, fix)
    if known.rocm and _CUDA_ONLY_HEADER.fullmatch(header):
        fix = "Put it and the code that uses it under `#ifndef USE_ROCM`, and add a HIP version."
        return Finding(Code.CUDA_ONLY, f"<{header}> exists only for CUDA.", fix)
    if top in ("cutlass", "cute") and not known.folder_of_header("cutlass/cutlass.h"):
        fix = (
            "Check out CUTLASS, and add its include folder to `include` under [tool.kernelwright]."
        )
        return Finding(Code.UNSUPPORTED, f"{cause} kernelwright does not download CUTLASS.", fix)
    if known.rocm and header in ("device_launch_parameters.h", "device_functions.h"):
        fix = "Remove the include: HIP's runtime header declares the same names."
        return Finding(Code.CUDA_ONLY, f"<{header}> exists only for CUDA.", fix)
    if _CUDA_HEADER.fullmatch(header) and known.rocm:
        counterpart = "hipcub/hipcub.hpp" if top == "cub" else "hip/hip_runtime.h"
        fix = (
            "torch translates a header only if it finds it through `include_dirs`, or through an "
            "absolute path in `extra_include_paths`; a -I flag does not count. "
            f"If it does, include <{counterpart}> instead under `#ifdef USE_ROCM`."
        )
        return Finding(
            Code.HIPIFY_MISS, f"hipify did not translate the include of <{header}>.", fix
        )
    if _CUDA_HEADER.fullmatch(header):
        fix = "Install the CUDA toolkit's development packages, and check CUDA_HOME."
        return Finding(Code.MISSING_SDK_PART, cause, fix)
    return None
