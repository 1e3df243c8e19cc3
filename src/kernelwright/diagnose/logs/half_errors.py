"""Compile errors about half and bfloat16."""

from __future__ import annotations

import re

from kernelwright.base.checks import Code, Finding
from kernelwright.diagnose.logs.build_facts import BuildFacts
from kernelwright.diagnose.logs.messages import Error
from kernelwright.diagnose.logs.names import unmatched_call

_IS_OPERATION = re.compile(
    r"conver|operand|operator|overloaded '|_cast|-style cast|incompatible type|unary expression"
)
# A type in quotes. Of an alias, clang also gives the type behind it.
_QUOTED_TYPE = re.compile(r"""(?:'[^']*' \(aka )?['"](\w[^'"]*)['"]""")
_NUMBER = re.compile(r"(?:(?:un)?signed|long|short|int|char|bool|float|double| )+")
# The macros that disable each type's operators and conversions. HIP has none for bfloat16.
_MACROS = {
    ("HIP", "half"): ("HALF_OPERATORS", "HALF_CONVERSIONS"),
    ("HIP", "half2"): ("HALF_OPERATORS", "HALF_CONVERSIONS"),
    ("CUDA", "half"): ("HALF_OPERATORS", "HALF_CONVERSIONS"),
    ("CUDA", "half2"): ("HALF2_OPERATORS",),
    ("CUDA", "nv_bfloat16"): ("BFLOAT16_CONVERSIONS",),
}


def forbidden_by_torch(error: Error, facts: BuildFacts) -> Finding | None:
    """An operation on one 16-bit type and built-in numbers, which only torch's macros forbid."""
    if facts.forbids_half is False or not _IS_OPERATION.search(error.text):
        return None
    types = _types_in(error)
    others = [name for name in types if not _NUMBER.fullmatch(name)]
    # The macros remove operators, so they cannot cause an ambiguity.
    if len(others) != 1 or re.search("ambiguous|more than one", error.text):
        return None
    vendor = "HIP" if facts.rocm and not error.is_from_nvcc else "CUDA"
    macros = _MACROS.get((vendor, others[0]))
    if not macros or (others == ["half2"] and len(types) > 1):
        return None
    cause = f"torch's __{vendor}_NO_* defines forbid this: {error.text}"
    flags = " ".join(f"-U__{vendor}_NO_{macro}__" for macro in macros)
    fix = f"Convert with functions such as `__half2float`, or add the device flags `{flags}`."
    return Finding(Code.HALF_OPERATORS, cause, fix)


def _types_in(error: Error) -> set[str]:
    message = error.text
    if message.startswith("no viable overloaded"):
        assigned = re.search(r"conversion from .* to '(?:const )?__half'", "".join(error.notes[:1]))
        message = assigned[0] if assigned else ""
    names = _QUOTED_TYPE.findall(message)
    # nvcc names the types on a line of their own.
    for line in error.context[:1]:
        names += re.split(r" [^\w\s]{1,3} ", line.partition("types are:")[2])
    plain = (re.sub(r"\b(?:const|volatile)\b|&|\b__", "", name).strip() for name in names)
    return set(filter(None, plain))


def only_for_bfloat16(error: Error, facts: BuildFacts) -> Finding | None:
    """HIP has a few intrinsics, such as `__hmax2`, for bfloat16 alone."""
    name = unmatched_call(error)
    wanted = {re.search(r"from .*\b(?:__)?half2\b.* to .*__hip_bfloat162", n) for n in error.notes}
    if not (name.startswith("__h") and wanted and all(wanted)):
        return None
    fix = "Under `#ifdef USE_ROCM`, work on `__low2half` and `__high2half`, and pack the results."
    return Finding(Code.CUDA_ONLY, f"HIP has no {name} for __half2.", fix, subject=name)
