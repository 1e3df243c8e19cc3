"""What a compiler's error at a line of source means, and how to fix it."""

from __future__ import annotations

import posixpath
import re

from kernelwright.base.checks import Code, Finding
from kernelwright.diagnose.logs import (
    half_errors,
    hip_errors,
    hipify_errors,
    torch_errors,
    warp_errors,
)
from kernelwright.diagnose.logs.build_facts import BuildFacts
from kernelwright.diagnose.logs.messages import Error
from kernelwright.diagnose.logs.missing_headers import explain_missing, missing_header_in
from kernelwright.diagnose.logs.standard_errors import old_standard
from kernelwright.diagnose.logs.target_errors import explain_target

_HIP_HEADER = re.compile(r"(/\S*/include)/hip/(?:amd_detail/|hip_)")


def explain(error: Error, facts: BuildFacts) -> Finding | None:
    """The error's kind, cause and fix, or None if the error is not recognised."""
    if not error.quotes_the_source and (header := missing_header_in(error.text)):
        return explain_missing(header, error, facts)
    return next(filter(None, (rule(error, facts) for rule in _RULES)), None)


def _wrong_target(error: Error, facts: BuildFacts) -> Finding | None:
    quotes_project = error.own and error.quotes_the_source
    return None if quotes_project else explain_target(error.text, error.whole)


def _mixed_headers(error: Error, facts: BuildFacts) -> Finding | None:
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


# The first rule that recognises an error wins. Those that use only the source line come last.
_RULES = (
    warp_errors.wave_mask,
    _mixed_headers,
    hip_errors.own_intrinsic,
    _wrong_target,
    old_standard,
    torch_errors.dispatch_on_type,
    torch_errors.missing_torch_name,
    warp_errors.wave_size,
    hip_errors.inline_ptx,
    hip_errors.kernel_as_pointer,
    hip_errors.small_float_atomic,
    hip_errors.own_vector_operator,
    hip_errors.device_function_on_host,
    hip_errors.fp8_of_another_target,
    hip_errors.no_matching_overload,
    hip_errors.missing_cuda_name,
    half_errors.only_for_bfloat16,
    half_errors.forbidden_by_torch,
    hipify_errors.mangled,
    hipify_errors.spaced_launch,
    hipify_errors.rewritten_compiler_test,
)
