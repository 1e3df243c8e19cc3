"""What a compiler's error at a line of source means, and how to fix it."""

from __future__ import annotations

import re

from kernelwright.checks import Code, Finding
from kernelwright.diagnose.logs import hip_faults, hipify_faults, lane_faults, torch_faults
from kernelwright.diagnose.logs.knowledge import Knowledge
from kernelwright.diagnose.logs.messages import Error
from kernelwright.diagnose.logs.missing_headers import explain_missing, missing_header_in
from kernelwright.diagnose.logs.standard_faults import old_standard
from kernelwright.diagnose.logs.target_faults import explain_target


def explain(error: Error, known: Knowledge) -> Finding | None:
    """The error's kind, cause and fix, or None if the error is not recognised."""
    if not error.quotes_the_source and (header := missing_header_in(error.text)):
        return explain_missing(header, error, known)
    return next(filter(None, (rule(error, known) for rule in _RULES)), None)


def _wrong_target(error: Error, known: Knowledge) -> Finding | None:
    is_users_text = error.own and error.quotes_the_source
    return None if is_users_text else explain_target(error.text, error.whole)


def _half_operators(error: Error, known: Knowledge) -> Finding | None:
    # nvcc names the types on a line of their own.
    said = "\n".join([error.text, *(line for line in error.context[:1] if "types are" in line)])
    is_half = re.search(r"\b(__)?(half2?|(nv|hip)_bfloat162?)\b", said)
    is_operator = re.search(r"conver|operand|operator|overloaded '|_cast|-style cast", error.text)
    if not (is_half and is_operator):
        return None
    vendor = "HIP" if known.rocm and not error.is_from_nvcc else "CUDA"
    cause = f"torch's __{vendor}_NO_HALF_* defines forbid this: {error.text}"
    fix = (
        "Convert with `__half2float` and `__float2half`, or add the device flags "
        f"`-U__{vendor}_NO_HALF_OPERATORS__ -U__{vendor}_NO_HALF_CONVERSIONS__`."
    )
    return Finding(Code.HALF_OPERATORS, cause, fix)


# The first that knows an error explains it. Those that go by the source line alone come last.
_RULES = (
    lane_faults.wave_mask,
    _wrong_target,
    old_standard,
    torch_faults.dispatch_on_type,
    torch_faults.missing_torch_name,
    lane_faults.wave_size,
    hip_faults.inline_ptx,
    hip_faults.kernel_as_pointer,
    hip_faults.small_float_atomic,
    hip_faults.own_vector_operator,
    hip_faults.device_function_on_host,
    hip_faults.fp8_of_another_target,
    hip_faults.other_arguments,
    hip_faults.missing_cuda_name,
    _half_operators,
    hipify_faults.mangled,
    hipify_faults.spaced_launch,
    hipify_faults.rewritten_compiler_test,
)
