"""Compile errors from code that was written for warps of 32 lanes."""

from __future__ import annotations

import re
from itertools import takewhile

from kernelwright.base.checks import Code, Finding
from kernelwright.base.program import PROGRAM
from kernelwright.diagnose.logs.build_facts import BuildFacts
from kernelwright.diagnose.logs.messages import Error
from kernelwright.diagnose.logs.names import unmatched_call
from kernelwright.knowledge.shared_messages import SHORT_MASK, USE_OWN_CONSTANT

_WAVE_SIZE = re.compile(r"\b(warpSize|__AMDGCN_WAVEFRONT_SIZE\w*|C10_WARP_SIZE)\b")
_ALIAS = re.compile(r"[^#=]*?\b((?:\w*_)?(?:WARP|WAVE|WAVEFRONT)_SIZE|kWarpSize)\b[^#=]*$")
_NEEDS_CONSTANT = re.compile(
    r"constant|constexpr|variable.length array|variably modified|template argument|__shared__"
    r"|undeclared identifier '__AMDGCN_WAVE|launch_bounds|amdgpu_flat_work_group_size"
)


def wave_mask(error: Error, facts: BuildFacts) -> Finding | None:
    if not re.search(r"mask must be a 64-bit|sizeof\((unsigned )?int\) == 8", error.text):
        return None
    fix = (
        f"`{PROGRAM} port.fix` keeps a CUDA extension's warps at 32 lanes. By hand, a 64-bit mask "
        "such as `__activemask()` is not enough: also give each shuffle the width 32, as in "
        "`__shfl_down_sync(mask, value, 1, 32)`, use 32 for `warpSize`, and take the thread's own "
        "half of a ballot, `unsigned(ballot >> (__lane_id() & 32))`."
    )
    return Finding(Code.WAVE_MASK, SHORT_MASK, fix)


def wave_size(error: Error, facts: BuildFacts) -> Finding | None:
    name = None
    if any("invalid explicitly-specified argument" in note for note in error.notes):
        arguments = _template_arguments(error, facts)
        name = _WAVE_SIZE.search(arguments)
        # Its definition is in a header, which the error does not name.
        if not name and (alias := _ALIAS.match(arguments)) and facts.rocm:
            cause = f"Probably {alias[1]} is warpSize, which since HIP 7 is not a constant."
            return Finding(Code.WAVE_SIZE, cause, USE_OWN_CONSTANT)
    elif _NEEDS_CONSTANT.search(error.text) or "constant expression" in "".join(error.notes):
        name = _WAVE_SIZE.search(error.whole)
    if name is None:
        return None
    if error.is_from_nvcc:
        cause = f"{name[1]} is used as a compile-time constant, but it is not one."
        fix = "Size arrays and templates with a constant of your own: a warp has 32 lanes."
        return Finding(Code.WAVE_SIZE, cause, fix)
    cause = f"{name[1]} is used as a compile-time constant, but since HIP 7 it is not one."
    return Finding(Code.WAVE_SIZE, cause, USE_OWN_CONSTANT)


def _template_arguments(error: Error, facts: BuildFacts) -> str:
    """The call's template arguments, and the file's definitions of the names in them."""
    quoted = " ".join(takewhile(lambda line: ": note: " not in line, error.context))
    call = re.search(rf"\b{unmatched_call(error)}\s*<([^;]*?)>\s*(?:[()]|<<<)", quoted)
    if call is None:
        return ""
    names = "|".join(re.findall(r"[A-Za-z_]\w*", call[1])[:20]) or "$^"
    definition = re.compile(
        rf"#\s*define\s+(?:{names})\b.*|\bconst\b[\w ]{{0,40}}\b(?:{names}) ?=[^;]*"
    )
    lines = facts.lines_of(error.own.file) if error.own else ()
    return " ".join([call[1], *definition.findall("\n".join(lines))])
