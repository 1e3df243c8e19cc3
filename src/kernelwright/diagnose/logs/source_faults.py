"""What a compiler's error at a line of source means, and how to fix it."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from kernelwright.checks import Code, Finding
from kernelwright.diagnose.logs.messages import Error


@dataclass(frozen=True)
class Knowledge:
    """Facts about a build beyond its output. The defaults suit a log from another machine."""

    rocm: bool = False
    cross: bool = False
    hip_declares: Callable[[str], bool] = lambda name: True
    sdk_has_folder: Callable[[str], bool] = lambda name: False
    folder_of_header: Callable[[str], str | None] = lambda name: None
    torch_header_like: Callable[[str], str | None] = lambda name: None
    demangle: Callable[[Sequence[str]], list[str]] = list


_NOT_FOUND = re.compile(
    r"'([^']+)' file not found|^(.+): No such file or directory|cannot open source file \"(.+)\""
)
_UNDECLARED = re.compile(
    r"(?:undeclared identifier|unknown type name|no template named|function for call to) '(\w+)'"
    r"|'(\w+)' (?:was not declared|does not name a type|has not been declared)"
)
_STANDARD_HEADER = re.compile(
    r"c(math|stdlib|stdint|stddef|string|assert|stdio)|algorithm|complex|iostream|limits|memory"
    r"|new|string|type_traits|utility|vector|bits/.*|stdlib\.h|math\.h"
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
    r"(cuda(_runtime(_api)?|_fp\d+|_bf16|_profiler_api)?|cu(blas|sparse|solver|rand|fft|dnn|Complex)\w*"
    r"|driver_types|vector_types|math_constants"
    r"|cooperative_groups|nvrtc|nvToolsExt)\.h|(cub|thrust|c10/cuda|ATen/cuda|crt|nvtx3)/.*"
)
_CUDA_NAME = re.compile(r"(cuda|cu|cublas|cusparse|curand|cufft|CU)[A-Z]\w*|CU(DA|BLAS)?_\w+|cub")
_NEEDS_CONSTANT = re.compile(
    r"constant|constexpr|variable.length array|variably modified|template argument|__shared__"
    r"|undeclared identifier '__AMDGCN_WAVE|launch_bounds|amdgpu_flat_work_group_size"
)


def explain(error: Error, known: Knowledge) -> Finding | None:
    """The error's kind, cause and fix, or None if the error is not recognised."""
    if missing := _NOT_FOUND.search(error.text):
        return _missing_header(missing[1] or missing[2] or missing[3], known)
    rules = (_wave_mask, _wave_size, _cuda_only, _half_operators, _untranslated)
    return next(filter(None, (rule(error, known) for rule in rules)), None)


def _missing_header(header: str, known: Knowledge) -> Finding:
    cause = f"The header {header} was not found."
    top = header.partition("/")[0]
    if header in ("Python.h", "pyconfig.h"):
        fix = "Install Python's headers (`apt install python3-dev`, `dnf install python3-devel`)."
        return Finding(Code.HOST_TOOLCHAIN, cause, fix)
    if _STANDARD_HEADER.fullmatch(header):
        cause = f"The C++ library's <{header}> was not found: clang takes the newest GCC installed."
        fix = "Install libstdc++-N-dev for the highest N in /usr/lib/gcc/x86_64-linux-gnu/."
        return Finding(Code.HOST_TOOLCHAIN, cause, fix)
    if folder := known.folder_of_header(header):
        fix = f'Add it to the include path: `include = ["{folder}"]` under [tool.kernelwright].'
        return Finding(Code.MISSING_HEADER, f"{cause} It is in {folder}.", fix)
    if meant := known.torch_header_like(header):
        return Finding(Code.MISSING_HEADER, cause, f"Correct the name: torch has {meant}.")
    if header.startswith(("c10/hip/", "ATen/hip/")):
        if known.cross:
            fix = "A cross build does not have this header. Try a ROCm build of torch."
            return Finding(Code.CROSS_BUILD_LIMIT, cause, fix)
        fix = "Install a ROCm build of torch; only those have this header."
        return Finding(Code.WRONG_TORCH, cause, fix)
    if top in _ROCM_PARTS and known.sdk_has_folder(top) and "/cuda/" not in header:
        return Finding(Code.MISSING_HEADER, cause, f"Correct the name: {top}/ has no such header.")
    if top in _ROCM_PARTS and (known.rocm or top != "thrust"):
        fix = (
            f"Install ROCm's {_ROCM_PARTS[top]} development package (with AMD's pip SDK, "
            "`rocm[devel]`), and check that ROCM_PATH points at that installation."
        )
        return Finding(Code.MISSING_SDK_PART, cause, fix)
    if known.rocm and _CUDA_ONLY_HEADER.fullmatch(header):
        fix = "Put it and the code that uses it under `#ifndef USE_ROCM`, and add a HIP version."
        return Finding(Code.CUDA_ONLY, f"<{header}> exists only for CUDA.", fix)
    if top in ("cutlass", "cute"):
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
            "torch translates a header only if its folder is on the include path, so add it there. "
            f"If it is, include <{counterpart}> instead under `#ifdef USE_ROCM`."
        )
        return Finding(
            Code.HIPIFY_MISS, f"hipify did not translate the include of <{header}>.", fix
        )
    if _CUDA_HEADER.fullmatch(header):
        fix = "Install the CUDA toolkit's development packages, and check CUDA_HOME."
        return Finding(Code.MISSING_SDK_PART, cause, fix)
    fix = "Create it, correct the name, or add its folder to `include` under [tool.kernelwright]."
    return Finding(Code.MISSING_HEADER, cause, fix)


def _wave_mask(error: Error, known: Knowledge) -> Finding | None:
    if not re.search(r"mask must be a 64-bit|sizeof\((unsigned )?int\) == 8", error.text):
        return None
    cause = "A *_sync intrinsic gets a 32-bit lane mask; HIP requires 64 bits, for 64 lanes."
    fix = "Pass `__activemask()`, or under `#ifdef USE_ROCM` the mask `0xffffffffffffffffull`."
    return Finding(Code.WAVE_MASK, cause, fix)


def _wave_size(error: Error, known: Knowledge) -> Finding | None:
    name = re.search(r"\b(warpSize|__AMDGCN_WAVEFRONT_SIZE\w*|C10_WARP_SIZE)\b", error.whole)
    if not (name and _NEEDS_CONSTANT.search(error.whole)):
        return None
    cause = f"{name[1]} is used as a compile-time constant, but since HIP 7 it is not one."
    fix = (
        "Size arrays and templates with a constant of your own (64 fits any wavefront), "
        "and read `warpSize` only at run time."
    )
    return Finding(Code.WAVE_SIZE, cause, fix)


def _half_operators(error: Error, known: Knowledge) -> Finding | None:
    # nvcc names the types on a line of their own.
    said = "\n".join([error.text, *(line for line in error.context[:1] if "types are" in line)])
    is_half = re.search(r"\b(__)?(half2?|(nv|hip)_bfloat162?)\b", said)
    is_operator = re.search(r"conver|operand|operator|overloaded '|_cast|-style cast", error.text)
    if not (is_half and is_operator):
        return None
    vendor = "HIP" if known.rocm else "CUDA"
    cause = f"torch's __{vendor}_NO_HALF_* defines forbid this: {error.text}"
    fix = (
        "Convert with `__half2float` and `__float2half`, or add the device flags "
        f"`-U__{vendor}_NO_HALF_OPERATORS__ -U__{vendor}_NO_HALF_CONVERSIONS__`."
    )
    return Finding(Code.HALF_OPERATORS, cause, fix)


def _cuda_only(error: Error, known: Knowledge) -> Finding | None:
    guard = "Keep it under `#ifndef USE_ROCM`, and write the HIP equivalent in the `#else`."
    name = _undeclared(error)
    if name == "__ldg":
        fix = "Use a plain load on ROCm: `*pointer` in place of `__ldg(pointer)`."
        return Finding(Code.CUDA_ONLY, "HIP has no __ldg for this type.", fix)
    if not known.rocm:
        return None
    if re.search(r"constraint .* in asm|invalid instruction|unknown register name", error.text) or (
        error.location.file == "<inline asm>" or "<inline asm>" in error.whole
    ):
        return Finding(Code.CUDA_ONLY, "Inline PTX assembly does not compile for AMD GPUs.", guard)
    absent = name.startswith("__") and "function for call" not in error.text
    if (absent and not name.startswith("__nv_")) or name in ("nvcuda", "wmma", "cuda", "cute"):
        return Finding(Code.CUDA_ONLY, f"{name} has no counterpart in HIP.", guard)
    if _hip_name(name) and not known.hip_declares(_hip_name(name)):
        return Finding(Code.CUDA_ONLY, f"{name} has no counterpart in HIP.", guard)
    return None


def _untranslated(error: Error, known: Knowledge) -> Finding | None:
    name = _undeclared(error)
    if known.rocm and _hip_name(name):
        fix = f"Write `{_hip_name(name)}` under `#ifdef USE_ROCM`, with its header included."
        return Finding(Code.HIPIFY_MISS, f"hipify left {name} untranslated.", fix)
    if error.text.startswith("hipify cannot read"):
        fix = "Close each `<<<` with `>>>`, and write `operator<< <T>` with a space."
        return Finding(Code.HIPIFY_MISS, f"{error.text}.", fix)
    call = re.search(r"(?<![\w>])::(min|max)\(", error.source_line)
    if known.rocm and call and "constant" in error.text:
        cause = f"hipify turned std::{call[1]} into ::{call[1]}, which is not constexpr."
        return Finding(
            Code.HIPIFY_MISS, cause, f"Name the type, as in `std::{call[1]}<int>(a, b)`."
        )
    if "hipLaunchKernelGGL" in error.source_line and error.text.startswith("expected"):
        fix = "Put the launch on a line of its own, with white space before the kernel's name."
        return Finding(Code.HIPIFY_MISS, f"hipify mangled a kernel launch: {error.text}", fix)
    return None


def _undeclared(error: Error) -> str:
    match = _UNDECLARED.search(error.text)
    return (match[1] or match[2]) if match else ""


def _hip_name(name: str) -> str:
    if re.match(r"(__)?nv_(bfloat|fp8)", name):
        return "__hip_" + name.partition("nv_")[2]
    if not _CUDA_NAME.fullmatch(name):
        return ""
    lower_case = re.sub(r"^(cuda|cu(?!b$)|CU(?=[a-z])|(?=cub$))", "hip", name)
    return re.sub(r"^CU(DA)?", "HIP", lower_case)
