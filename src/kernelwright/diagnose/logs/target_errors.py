"""Errors from code that does not fit its GPU target, and from targets that nvcc does not know."""

from __future__ import annotations

import re

from kernelwright.base.checks import Code, Finding

KEYWORDS = (
    *("local memory", "too much shared", "gpu architecture", "requires .target"),
    *("current architecture", "needs target feature", "CK_BUFFER_RESOURCE", "on this GPU"),
)
_TOO_MUCH_LDS = re.compile(r"local memory \((\d{1,12})\) exceeds limit \((\d{1,12})\)")
_TOO_MUCH_SHARED = re.compile(
    r"too much shared data \((0x[\da-f]{1,12}) bytes, (0x[\da-f]{1,12}) max"
)
_NVCC_REJECTS = re.compile(r"nvcc fatal *: Unsupported gpu architecture '([^']*)'")
_NEEDS_FEATURE = re.compile(r"'(\w+)' needs target feature (\S+)")
_NEEDS_SM = re.compile(r"requires \.target (sm_\w+) or higher")
_LIBRARY_LACKS_TARGET = re.compile(
    r"(128-bit atomics) not implemented for current architecture"
    r"|undeclared identifier '(CK_BUFFER_RESOURCE_3RD_DWORD)'"
)
# The first CUDA that has each target, and the first that no longer has those up to each number.
_ADDED = {
    75: "10.0",
    80: "11.0",
    86: "11.1",
    87: "11.4",
    89: "11.8",
    90: "11.8",
    100: "12.8",
    103: "12.9",
    110: "13.0",
    120: "12.8",
    121: "12.9",
}
_DROPPED = {21: "9", 32: "11", 37: "12", 72: "13"}
_SET_TARGETS = "--arch or PYTORCH_ROCM_ARCH"


def explain_target(text: str, context: str = "") -> Finding | None:
    """The finding for an error's text. `context` is what the compiler printed after it."""
    named = re.search(r"when compiling for (gfx\w+)", context)
    return _shared_memory(text) or _nvidia_target(text) or _amd_target(text, named and named[1])


def _shared_memory(text: str) -> Finding | None:
    if match := _TOO_MUCH_LDS.search(text):
        used, limit = map(int, match.groups())
        fix = (
            "Use smaller tiles or fewer stages for this target. The limit is for all of a "
            "kernel's `__shared__` arrays, static or dynamic."
        )
    elif match := _TOO_MUCH_SHARED.search(text):
        used, limit = (int(number, 16) for number in match.groups())
        fix = (
            "Use smaller arrays. Or make them `extern __shared__`, and ask for more with "
            "cudaFuncAttributeMaxDynamicSharedMemorySize."
        )
    else:
        return None
    cause = f"A kernel needs {used:,} bytes of shared memory, and the limit is {limit / 1024:g} KB."
    return Finding(Code.SHARED_MEMORY, cause, fix)


def _nvidia_target(text: str) -> Finding | None:
    leave_out = "leave it out of --arch, TORCH_CUDA_ARCH_LIST and any -gencode flags."
    if match := _NEEDS_SM.search(text):
        cause = f"An instruction needs {match[1]} or later, and one of the targets is older."
        fix = f"Guard the code with `__CUDA_ARCH__`. Or find the older target, and {leave_out}"
        return Finding(Code.ARCH_UNKNOWN, cause, fix)
    if not (match := _NVCC_REJECTS.search(text)):
        return None
    digits = re.fullmatch(r"(?:compute|sm)_(\d{2,3})[af]?", match[1])
    number = int(digits[1]) if digits else 0
    dropped = next((cuda for last, cuda in _DROPPED.items() if 0 < number <= last), None)
    if number in _ADDED:
        cause = f"This nvcc is too old for the target {match[1]}."
        since = f" ({_ADDED[number]} or later)" if match[1][-1].isdecimal() else ""
        fix = f"Point CUDA_HOME at a newer CUDA toolkit{since}, or {leave_out}"
    elif dropped:
        cause = f"This nvcc does not know the target {match[1]}. CUDA {dropped} dropped such GPUs."
        fix = f"Point CUDA_HOME at a toolkit before CUDA {dropped}, or {leave_out}"
    else:
        cause = f"This nvcc does not know the target '{match[1]}'."
        fix = (
            f"`nvcc --list-gpu-arch` lists those that it knows. Use another toolkit, or {leave_out}"
        )
    return Finding(Code.ARCH_UNKNOWN, cause, fix, subject=match[1])


def _amd_target(text: str, target: str | None) -> Finding | None:
    if match := _LIBRARY_LACKS_TARGET.search(text):
        library = "rocPRIM" if match[1] else "Composable Kernel"
        which = target or "one of the targets"
        if match[1] and not target:
            which += ", probably gfx940 or gfx941"
        cause = f"This {library} has no {match[1] or match[2]} for {which}."
        fix = f"Name only the GPUs that you need, such as gfx942, in {_SET_TARGETS}."
        return Finding(Code.ARCH_UNKNOWN, cause, fix)
    match = _NEEDS_FEATURE.search(text)
    if match and match[1].startswith("__builtin_amdgcn"):
        cause = f"{match[1]} needs the feature {match[2]}, which one of the targets lacks."
    elif "instruction not supported on this GPU" in text:
        cause = "The assembly has an instruction that one of the targets lacks."
    else:
        return None
    fix = (
        "Guard it with the macros of the targets that have it, as in `#if defined(__gfx942__)`, "
        f"or leave the others out of {_SET_TARGETS}."
    )
    return Finding(Code.ARCH_UNKNOWN, cause, fix)
