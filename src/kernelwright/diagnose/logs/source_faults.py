"""What a compiler's error at a line of source means, and how to fix it."""

from __future__ import annotations

import re

from kernelwright.checks import Code, Finding
from kernelwright.diagnose.logs.knowledge import Knowledge
from kernelwright.diagnose.logs.messages import Error
from kernelwright.diagnose.logs.missing_headers import explain_missing, missing_header_in

_UNDECLARED = re.compile(
    r"(?:undeclared identifier|unknown type name|no template named|function for call to) '(\w+)'"
    r"|'(\w+)' (?:was not declared|does not name a type|has not been declared)"
)
_CUDA_NAME = re.compile(r"(cuda|cu|cublas|cusparse|curand|cufft|CU)[A-Z]\w*|CU(DA|BLAS)?_\w+|cub")
_NEEDS_CONSTANT = re.compile(
    r"constant|constexpr|variable.length array|variably modified|template argument|__shared__"
    r"|undeclared identifier '__AMDGCN_WAVE|launch_bounds|amdgpu_flat_work_group_size"
)


def explain(error: Error, known: Knowledge, *, is_own: bool) -> Finding | None:
    """The error's kind, cause and fix, or None if the error is not recognised."""
    if not error.quotes_the_source and (header := missing_header_in(error.text)):
        return explain_missing(header, known, is_own=is_own)
    rules = (_wave_mask, _wave_size, _cuda_only, _half_operators, _untranslated)
    return next(filter(None, (rule(error, known) for rule in rules)), None)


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
    if re.search(
        r"constraint .{0,40} in asm|invalid instruction|unknown register name", error.text
    ) or (error.location.file == "<inline asm>" or "<inline asm>" in error.whole):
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
