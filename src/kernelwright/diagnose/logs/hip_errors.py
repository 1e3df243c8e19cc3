"""Compile errors from what HIP lacks, or declares differently from CUDA."""

from __future__ import annotations

import re

from kernelwright.base.checks import Code, Finding
from kernelwright.diagnose.logs.build_facts import BuildFacts
from kernelwright.diagnose.logs.messages import Error
from kernelwright.diagnose.logs.names import as_written, missing_name, suggestion_in, unmatched_call
from kernelwright.knowledge.cuda_names import (
    header_workaround,
    hip_name,
    is_device_only,
    workaround_for,
)
from kernelwright.knowledge.shared_messages import GUARD_IT, INLINE_PTX, USE_PLAIN_LOAD

_PTX = re.compile(r"constraint .{0,40} in asm|invalid instruction|unknown register name")
_AMD_INSTRUCTION = re.compile(r"""(?:"|\| )\s*(?:v|s|ds|buffer|global|flat)_\w+[ "]""")
_INTRINSIC = r"(__syncwarp|__activemask|__\w+_sync)"
_CLASH = re.compile(r"redefinition|ambiguous|cannot be overloaded|cannot overload|follows non-")
_GROUP_ALGORITHM = re.compile(
    r"cooperative_groups::(reduce|(in|ex)clusive_scan|plus|less|greater|bit_(and|or|xor))"
)
_KERNEL_AS_POINTER = re.compile(
    r"(?:no overload of|'void \(\*?\)?\(|overloaded function type).{0,999}'const void ?\*'"
)
_SMALL_FLOAT = re.compile(
    r"(?:from|for|vs\.) '(?P<type>[\w:]*(?:[Hh]alf2?|[Bb][Ff]loat162?)) \*'"
    r"|\(aka '(?P<real>[\w:]*(?:[Hh]alf2?|[Bb][Ff]loat162?)) \*'"
)
_ON_THE_HOST = {
    "rsqrt": "1.{f} / sqrt{f}(x)",
    "rcbrt": "1.{f} / cbrt{f}(x)",
    "rhypot": "1.{f} / hypot{f}(x, y)",
    "sinpi": "sin{f}(M_PI * x)",
    "cospi": "cos{f}(M_PI * x)",
    "normcdf": "0.5{f} * erfc{f}(-x * M_SQRT1_2)",
}


def inline_ptx(error: Error, facts: BuildFacts) -> Finding | None:
    is_assembly = _PTX.search(error.text) or "<inline asm>" in error.location.file + error.whole
    if not (facts.rocm and is_assembly) or _AMD_INSTRUCTION.search(error.whole):
        return None
    return Finding(Code.CUDA_ONLY, INLINE_PTX, GUARD_IT)


def kernel_as_pointer(error: Error, facts: BuildFacts) -> Finding | None:
    """CUDA has templates that take a kernel, where HIP has only the C function."""
    called = re.search(r"\bhip[A-Z]\w+(?=[('])", error.whole)
    if not (called and _KERNEL_AS_POINTER.search(error.whole)):
        return None
    name = as_written(called[0], error)
    cause = f"On ROCm, {name} takes the kernel only as a `const void*`."
    fix = f"Cast the kernel: `{name}(reinterpret_cast<const void*>(&kernel), ...)`. CUDA takes that too."
    return Finding(Code.HIP_DIFFERS, cause, fix, subject=name)


def small_float_atomic(error: Error, facts: BuildFacts) -> Finding | None:
    name, match = unmatched_call(error), _SMALL_FLOAT.search(error.whole)
    if not (facts.rocm and name.startswith("atomic") and match):
        return None
    kind = as_written(match["type"] or match["real"], error)
    fix = "Under `#ifdef USE_ROCM`, write a loop around `atomicCAS` on the 32-bit word."
    if name == "atomicAdd" and re.search(r"Half|BFloat16", kind):
        fix = "Call `gpuAtomicAdd`, from <ATen/cuda/Atomic.cuh>."
    elif name == "atomicAdd":
        fix = (
            "Under `#ifdef USE_ROCM`, call `unsafeAtomicAdd(address, value)`. It is right for "
            "ordinary device memory; for pinned host or other fine-grained memory, write a loop "
            "around `atomicCAS`."
        )
    return Finding(Code.HIP_DIFFERS, f"HIP has no {name} for {kind}.", fix, subject=name)


def own_vector_operator(error: Error, facts: BuildFacts) -> Finding | None:
    """CUDA's vector types have no operators, so projects bring their own, as in helper_math.h."""
    clash = re.search(r"overloaded operator '(.{1,3})' is ambiguous.*HIP_vector_type", error.text)
    if clash is None:
        return None
    cause = (
        f"HIP's vector types have their own operator {clash[1]}, which clashes with the project's."
    )
    fix = (
        "Put its operators for `float2`, `int3` and the like under `#ifndef __HIP_PLATFORM_AMD__`."
    )
    return Finding(Code.HIP_DIFFERS, cause, fix)


def own_intrinsic(error: Error, facts: BuildFacts) -> Finding | None:
    """Projects defined these for HIP 6, which declared its own only if a macro enabled them."""
    in_hip = "/amd_detail/amd_warp_"
    name = (
        re.search(rf"macro '{_INTRINSIC}'", error.whole) if in_hip in error.location.file else None
    )
    if _CLASH.search(error.text) and in_hip in error.location.file + error.whole:
        name = re.search(rf"\b{_INTRINSIC}\b", f"{error.text} {error.source_line}")
    if name is None:
        return None
    cause = f"The project defines its own {name[1]}, which clashes with the one that HIP 7 has."
    fix = "Remove it, or put it under `#if HIP_VERSION_MAJOR < 7`, after including HIP's runtime."
    return Finding(Code.HIP_DIFFERS, cause, fix, subject=name[1])


def device_function_on_host(error: Error, facts: BuildFacts) -> Finding | None:
    missing = missing_name(error)
    name = missing.name if missing and not missing.scope else unmatched_call(error)
    # GCC, which compiles the host's files, does not see HIP's device functions at all.
    is_on_host = missing or "__device__ function from __host__" in error.whole
    in_math = "__clang_hip_math.h" in error.whole and not (missing or name.startswith("__"))
    if not (facts.rocm and is_on_host and (is_device_only(name) or in_math)):
        return None
    plain = name.removesuffix("f")
    fix = "On the host, compute it with the functions of <cmath>."
    if plain in _ON_THE_HOST:
        fix = f"On the host, write `{_ON_THE_HOST[plain].format(f=name[len(plain) :])}`."
    cause = f"{name} is called on the host, but HIP has it only for the device."
    return Finding(Code.HIP_DIFFERS, cause, fix, subject=name)


def fp8_of_another_target(error: Error, facts: BuildFacts) -> Finding | None:
    is_host_only = re.search(r"(reference|call) to __host__ function", error.whole)
    if not (is_host_only and "amd_hip_fp8.h" in error.location.file + error.whole):
        return None
    cause = (
        "This fp8 type has no device code for the target: gfx942 converts only the FNUZ encoding, "
        "and gfx950 and gfx12 only the OCP one, which is also NVIDIA's."
    )
    fix = (
        "For gfx942 use the `_fnuz` types, such as `__hip_fp8_e4m3_fnuz`, and the plain ones for "
        "the others. The data must change with them (torch.float8_e4m3fnuz): the same bits mean "
        "half the value, and e4m3 ends at 240, not 448."
    )
    return Finding(Code.FP8_ENCODING, cause, fix)


def no_matching_overload(error: Error, facts: BuildFacts) -> Finding | None:
    name = unmatched_call(error)
    if name == "__ldg" and facts.rocm:
        return Finding(Code.CUDA_ONLY, "HIP has no __ldg for this type.", USE_PLAIN_LOAD)
    if facts.rocm and name and (workaround := workaround_for(name)):
        cause = f"HIP has no {name} for these types."
        return Finding(Code.CUDA_ONLY, cause, workaround, subject=name)
    if not name.startswith("hip") or (written := as_written(name, error)) == name:
        return None
    reason = re.search(r"candidate function not viable: (.*)", error.whole)
    cause = f"{written} is {name} on ROCm, which does not take these arguments"
    cause += f": {reason[1][:300]}." if reason else "."
    fix = f"If the call compiles for CUDA, write it again for {name} under `#ifdef USE_ROCM`."
    return Finding(Code.HIP_DIFFERS, cause, fix, subject=written)


def missing_cuda_name(error: Error, facts: BuildFacts) -> Finding | None:
    if not (facts.rocm and (missing := missing_name(error))):
        return None
    name = as_written(str(missing), error)
    workaround = workaround_for(name.removeprefix("cooperative_groups::"))
    if _GROUP_ALGORITHM.fullmatch(name):
        workaround = header_workaround("cooperative_groups/reduce.h")
    if workaround:
        return Finding(Code.CUDA_ONLY, f"HIP has no {name}.", workaround, subject=name)
    counterpart = missing.name if name != missing.name else hip_name(name)
    if counterpart and not missing.scope:
        return _missing_counterpart(name, counterpart, error, facts)
    if not re.match(r"__\w*$|(cooperative_groups|cub|hipcub|thrust)::", name):
        return None
    vendor = "ROCm" if missing.scope else "HIP"
    cause = f"{name} is not declared: either {vendor} lacks it, or its header is not included."
    fix = f"Include its header, if {vendor} has one. If not: {GUARD_IT}"
    return Finding(Code.CUDA_ONLY, cause, fix, subject=name)


def _missing_counterpart(name: str, counterpart: str, error: Error, facts: BuildFacts) -> Finding:
    exists = suggestion_in(error) == counterpart or facts.hip_declares(counterpart)
    if exists is False:
        cause = f"{name} would be {counterpart} in HIP, but this ROCm's headers have no such name."
        return Finding(Code.CUDA_ONLY, cause, GUARD_IT, subject=name)
    otherwise = "" if exists else f" If HIP has no such name: {GUARD_IT}"
    if re.search(rf"'{counterpart}'(?!\?)", error.text):
        cause = f"{name} is {counterpart} on ROCm, and no header that is included declares that."
        fix = f"Include the header that declares it.{otherwise}"
        return Finding(Code.MISSING_HEADER, cause, fix, subject=name)
    fix = f"Write `{counterpart}` under `#ifdef USE_ROCM`, with its header included.{otherwise}"
    return Finding(Code.HIPIFY_MISS, f"hipify left {name} untranslated.", fix, subject=name)
