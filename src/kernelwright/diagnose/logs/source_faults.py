"""What a compiler's error at a line of source means, and how to fix it."""

from __future__ import annotations

import posixpath
import re

from kernelwright.base.checks import Code, Finding
from kernelwright.diagnose.logs import (
    half_faults,
    hip_faults,
    hipify_faults,
    lane_faults,
    torch_faults,
)
from kernelwright.diagnose.logs.knowledge import Knowledge
from kernelwright.diagnose.logs.messages import Error
from kernelwright.diagnose.logs.missing_headers import explain_missing, missing_header_in
from kernelwright.diagnose.logs.standard_faults import old_standard
from kernelwright.diagnose.logs.target_faults import explain_target

_HIP_HEADER = re.compile(r"(/\S*/include)/hip/(?:amd_detail/|hip_)")


def explain(error: Error, known: Knowledge) -> Finding | None:
    """The error's kind, cause and fix, or None if the error is not recognised."""
    if not error.quotes_the_source and (header := missing_header_in(error.text)):
        return explain_missing(header, error, known)
    return next(filter(None, (rule(error, known) for rule in _RULES)), None)


def _wrong_target(error: Error, known: Knowledge) -> Finding | None:
    is_users_text = error.own and error.quotes_the_source
    return None if is_users_text else explain_target(error.text, error.whole)


def _mixed_headers(error: Error, known: Knowledge) -> Finding | None:
    files = [error.location.file, *(place.file for place in error.includers), *error.context]
    roots = {posixpath.normpath(match[1]) for match in map(_HIP_HEADER.match, files) if match}
    # /opt/rocm is a link to one of the others.
    if any(root.startswith("/opt/rocm-") for root in roots):
        roots.discard("/opt/rocm/include")
    if len(roots) < 2:
        return None
    cause = f"HIP's headers of two ROCm installations are mixed: {' and '.join(sorted(roots))}."
    fix = (
        "Remove the installation that you do not use, such as the distribution's libamdhip64-dev, "
        "or name the include folder of the compiler's own with -I."
    )
    return Finding(Code.TOOLKIT_SKEW, cause, fix)


# The first that knows an error explains it. Those that go by the source line alone come last.
_RULES = (
    lane_faults.wave_mask,
    _mixed_headers,
    hip_faults.own_intrinsic,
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
    half_faults.only_for_bfloat16,
    half_faults.forbidden_by_torch,
    hipify_faults.mangled,
    hipify_faults.spaced_launch,
    hipify_faults.rewritten_compiler_test,
)
