"""Compile errors from code that was written for another version of torch."""

from __future__ import annotations

import re

from kernelwright.base.checks import Code, Finding
from kernelwright.base.versions import dotted
from kernelwright.diagnose.logs.build_facts import BuildFacts
from kernelwright.diagnose.logs.messages import Error
from kernelwright.diagnose.logs.names import as_written, missing_name, suggestion_in
from kernelwright.knowledge.torch_removals import Removal, removed_method, removed_name

_TORCH_SCOPE = re.compile(r"(at|c10|torch)(::|$)")
_TENSOR = re.compile(r"(at|torch)::(Tensor|TensorBase)|(torch::autograd::)?Variable")
_ONE_NAMESPACE = (2, 11)


def removal_finding(what: str, removal: Removal, facts: BuildFacts) -> Finding | None:
    """None if the torch in use predates the removal, which then cannot be the cause."""
    if facts.torch and facts.torch < removal.since:
        return None
    cause = f"torch removed {what}: it is not in {dotted(removal.since)} or later."
    absent = [f"<{name}>" for name in removal.headers if f"<{name}>" not in removal.advice]
    fix = removal.advice + (f" Include {' and '.join(absent)}." if absent else "")
    return Finding(Code.TORCH_REMOVED, cause, fix, subject=what)


def dispatch_on_type(error: Error, facts: BuildFacts) -> Finding | None:
    is_conversion = re.search(r"conver|no matching function for call to 'scalar_type", error.text)
    if not (is_conversion and re.search(r"DeprecatedTypeProperties.*ScalarType", error.whole)):
        return None
    cause = "This torch no longer takes a tensor's `.type()` for its dtype, as in AT_DISPATCH_*."
    return Finding(Code.TORCH_REMOVED, cause, "Write `.scalar_type()` in place of `.type()`.")


def missing_torch_name(error: Error, facts: BuildFacts) -> Finding | None:
    # In torch's own headers, a missing name comes from a flag or a macro, not from a removal.
    if not (missing := missing_name(error)) or not error.own:
        return None
    written = as_written(str(missing), error)
    is_method = _TENSOR.fullmatch(missing.scope)
    removal = removed_method(missing.name) if is_method else removed_name(written)
    if removal and (finding := removal_finding(written, removal, facts)):
        return finding
    if not _TORCH_SCOPE.match(missing.scope):
        return None
    return _hip_namespace(written, facts) or _unknown_name(written, error)


def _hip_namespace(written: str, facts: BuildFacts) -> Finding | None:
    """ROCm builds of torch once had names of their own, and now share CUDA's."""
    if not re.match(r"(at|c10)::hip::", written) or (facts.torch and facts.torch < _ONE_NAMESPACE):
        return None
    new = written.replace("MasqueradingAsCUDA", "").replace("::hip::", "::cuda::")
    cause = (
        f"{written} was not found. From torch {dotted(_ONE_NAMESPACE)} on, "
        "ROCm builds use the same names as CUDA builds."
    )
    fix = f"Write CUDA's name, probably `{new.replace('HIP', 'CUDA')}`, and include its header."
    return Finding(Code.TORCH_REMOVED, cause, fix, subject=written)


def _unknown_name(written: str, error: Error) -> Finding:
    cause = f"Either this torch has no {written}, or the header that declares it is not included."
    fix = (
        "Search torch/include for the name, and include the header that has it. If none does, "
        "check the spelling, or use what replaced it."
    )
    if meant := suggestion_in(error):
        fix += f" The compiler suggests `{meant}`."
    return Finding(Code.TORCH_REMOVED, cause, fix, subject=written)
