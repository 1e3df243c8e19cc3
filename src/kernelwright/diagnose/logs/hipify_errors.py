"""Compile errors from code that hipify cannot parse, or translates wrongly."""

from __future__ import annotations

import re
from collections.abc import Sequence

from kernelwright.base.checks import Code, Finding
from kernelwright.cpp.lexer import lex
from kernelwright.diagnose.logs.build_facts import BuildFacts
from kernelwright.diagnose.logs.messages import Error

_SPACED_OPENING = re.compile(r"(?<!operator)(?<!operator )(<<\s+<|<\s+<<)")
# `>> >` also ends nested templates, but then no compiler expects an expression.
_SPACED_ENDING = re.compile(r"(>>\s+>|>\s+>>)\s*\(")
_FOR_NVCC = re.compile(r"(?:^ifdef|^(?:el)?if|&&|\|\|)[\s(]*(?:defined[\s(]*)?__CUDACC__\b")
_HIP_LAUNCH = "hipLaunchKernelGGL"
_KEEP_FROM_HIPIFY = (
    "Keep hipify away from the header: reach it with `-I` in `extra_compile_args`, not through "
    "`include_dirs`. Or add `&& !defined(__HIP__)` to its test of `__CUDACC__`."
)


def spaced_launch(error: Error, facts: BuildFacts) -> Finding | None:
    line = error.source_line
    is_syntax = error.text.startswith(("expected expression", "expected '>>>'"))
    has_opening = _SPACED_OPENING.search(line) and (facts.rocm or is_syntax)
    if not (has_opening or (is_syntax and _SPACED_ENDING.search(line))):
        return None
    cause = "A launch has a space inside `<<<` or `>>>`. nvcc allows that; hipify and clang do not."
    return Finding(Code.HIPIFY_MISS, cause, "Write `<<<` and `>>>` without spaces.")


def mangled(error: Error, facts: BuildFacts) -> Finding | None:
    if error.text.startswith("hipify cannot read"):
        fix = "Close each `<<<` with `>>>`, without spaces, and write `operator<< <T>` with one."
        return Finding(Code.HIPIFY_MISS, f"{error.text}.", fix)
    call = re.search(r"(?<![\w>])::(min|max)\(", error.source_line)
    if facts.rocm and call and "constant" in error.text:
        cause = f"hipify turned std::{call[1]} into ::{call[1]}, which is not constexpr."
        fix = f"Name the type, as in `std::{call[1]}<int>(a, b)`."
        return Finding(Code.HIPIFY_MISS, cause, fix)
    is_translated = _HIP_LAUNCH in error.source_line and _HIP_LAUNCH not in error.written
    if is_translated and error.text.startswith("expected"):
        fix = "Put the launch on a line of its own, with white space before the kernel's name."
        return Finding(Code.HIPIFY_MISS, f"Probably hipify mangled a launch: {error.text}", fix)
    return None


def rewritten_compiler_test(error: Error, facts: BuildFacts) -> Finding | None:
    """A header that supports HIP, but takes its nvcc branch after hipify has rewritten it."""
    is_directive = error.text.startswith("#error") or re.match(r"#\s*error", error.source_line)
    if not (facts.rocm and error.own and is_directive):
        return None
    message = error.text.removeprefix("#error").strip()[:300]
    lines = facts.lines_of(error.own.file)[: error.own.line]
    # hipcc never defines __CUDACC__, so only the translation can have led into such a branch.
    if any(map(_FOR_NVCC.search, _open_conditions(lines))):
        cause = "hipify turned this header's test of __CUDACC__ into __HIPCC__, "
        cause += f"so it takes its branch for nvcc: {message}"
        return Finding(Code.HIPIFY_MISS, cause, _KEEP_FROM_HIPIFY)
    if not lines and "_hip." in error.location.file and re.search(r"requires CUDA", message):
        cause = f"hipify rewrote this header, probably with its test of __CUDACC__: {message}"
        return Finding(Code.HIPIFY_MISS, cause, _KEEP_FROM_HIPIFY)
    return None


def _open_conditions(lines: Sequence[str]) -> list[str]:
    """The directive that opens each branch that the last line is in."""
    branches: list[str] = []
    lexed = lex("\n".join(lines))
    for directive in lexed.directives:
        if branches and directive.keyword.startswith(("el", "endif")):
            branches.pop()
        if directive.keyword.startswith(("if", "el")):
            branches.append(lexed.text(directive).removeprefix("#"))
    return branches
