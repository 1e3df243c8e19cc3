"""A variable that only some lanes have set when it is shuffled.

## What it does
Finds a local variable with no initialiser, which is set in a branch and then shuffled.

## Why is this bad?
clang may assume that every lane has set a function's argument, and drop the `if` around the one
lane that does.

## Fix
Initialises the variable.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from tree_sitter import Node

from kernelwright.base.checks import Code
from kernelwright.port.code.control_flow import Arm, arms_around, arms_without
from kernelwright.port.code.file import File, Variable
from kernelwright.port.code.program import Program
from kernelwright.port.code.syntax import arguments, call_of, captured, enclosing, kind, part, text
from kernelwright.port.lanes.analysis import lanes_of
from kernelwright.port.lanes.calls import operation_of
from kernelwright.port.model import Edit, Listed, Problem

_HELPER = "__device__ int from_first(int v) { return __shfl_sync(~0ull, v, 0); }\n"
_KERNEL = "__global__ void k(int* x) {{ int {};\nif (threadIdx.x == 0) {}\nx[threadIdx.x] = {}; }}"
_SET = "at = atomicAdd(x, 1);"

FIXED = (
    (
        _HELPER + _KERNEL.format("at", _SET, "at = from_first(at)"),
        _HELPER + _KERNEL.format("at{}", _SET, "at = from_first(at)"),
    ),
    (
        _KERNEL.format("n, at[2] __align__(8)", "at[1] = *x;", "__shfl_sync(~0u, at[1], 0)"),
        _KERNEL.format("n, at[2] __align__(8){}", "at[1] = *x;", "warp32_shfl_sync(~0u, at[1], 0)"),
    ),
    (
        _KERNEL.format("at", _SET, "__shfl_sync(~0ull, at, 0)"),
        _KERNEL.format("at{}", _SET, "__shfl_sync(~0ull, at, 0)"),
    ),
)
LEFT = (_HELPER + _KERNEL.format("at; if (*x) goto set", f"set: {_SET}", "from_first(at)"),)
FINE = (
    _HELPER
    + _KERNEL.format("at", "{ if (*x) at = 1; } else if (*x) at = 2;", "*x ? from_first(at) : 0"),
    _HELPER + _KERNEL.format("at = 0", _SET, "from_first(at)"),
    _HELPER + _KERNEL.format("at", f"{_SET} else at = 0;", "from_first(at)"),
    _HELPER + _KERNEL.format("at; at = 1", _SET, "from_first(at)"),
)

# What follows a variable's name in its declaration: sizes and attributes.
_DECLARATOR = re.compile(
    rb"(?:\s*(?:\[[^;\]]*\]+|\w+\s*\([^;()]*(?:\([^;()]*(?:\([^;()]*\))?\))?\)))*(?=\s*[,;])"
)
_SHUFFLES = r"shfl(_up|_down|_xor)?|(warp32_)?Shuffle(Index|Up|Down)|Broadcast|WARP_SHFL\w*"


def find(program: Program) -> Iterator[Problem]:
    lanes = lanes_of(program)
    found: dict[tuple[File, Node], Problem] = {}
    for file, call in _shuffling_calls(program):
        for name in (
            each for given in arguments(call) for each in captured(given, "(identifier) @it")
        ):
            variable = file.variable(name)
            if not (
                variable
                and _has_no_value(file, variable)
                and (arms := _set_only_in(file, variable, call))
            ):
                continue
            is_ported = lanes.scope_of(file).wave64 is None
            # Our intrinsics tell clang that their value may be unset, and HIP's without a mask.
            is_hips_sync = re.search(r"\b__\w+_sync$", text(part(call, "function")))
            is_safe = bool(operation_of(call)) and (is_ported or not is_hips_sync)
            is_listed = not is_safe and any(
                lanes.uniformity.span(file, a.condition) < 64 for a in arms
            )
            if is_listed or (is_ported and (file, variable.name) not in found):
                found[file, variable.name] = _problem(file, variable, is_listed=is_listed)
    yield from found.values()


def _shuffling_calls(program: Program) -> Iterator[tuple[File, Node]]:
    lanes = lanes_of(program)
    direct = [(call.file, call.node) for call in lanes.calls if call.is_shuffle]
    direct += (
        (file, call) for file, name in program.mentions(_SHUFFLES) if (call := call_of(name))
    )
    yield from direct
    calls = lanes.graph.calls_above((file, file.function_at(call)) for file, call in direct)
    yield from ((call.file, call.node) for call in calls if call.node)


def _has_no_value(file: File, variable: Variable) -> bool:
    declaration = variable.declaration
    is_local = (
        declaration.type == "declaration" and file.function_at(declaration) is not file.outside
    )
    lasts = not {"__shared__", "static", "extern"}.isdisjoint(file.words_of(declaration))
    return is_local and not lasts and variable.value is None


def _set_only_in(file: File, variable: Variable, call: Node) -> list[Arm]:
    """The arms that name it before the call, unless every way to the call names it."""
    # In `v = shuffle(v)` the name on the left is set only afterwards.
    whole = enclosing(call, "assignment_expression") or call
    uses = file.nodes(text(variable.name), variable.name.end_byte, whole.start_byte)
    # What is set under `if (flag)` is there for a call under another `if (flag)`.
    holding = {text(arm.condition) for arm in arms_around(call) if arm.is_first}
    around = [
        [a for a in arms_without(use, call) if not (a.is_first and text(a.condition) in holding)]
        for use in uses
    ]
    if not all(around):
        return []
    covered = {arms[0].body for arms in around}
    outermost = {arms[-1] for arms in around}
    return [] if any(_is_covered(arm.branch, covered) for arm in outermost) else list(outermost)


def _is_covered(node: Node | None, covered: set[Node]) -> bool:
    """Whether every way through the statement passes one of these arms, or leaves."""
    if node is None:
        return False
    if node in covered or node.type in (
        "return_statement",
        "continue_statement",
        "break_statement",
    ):
        return True
    if node.type in ("if_statement", "conditional_expression"):
        return all(
            _is_covered(part(node, each), covered) for each in ("consequence", "alternative")
        )
    if node.type == "switch_statement":
        cases = captured(node, "(case_statement) @it")
        return any(part(each, "value") is None and each in covered for each in cases)
    is_block = node.type in ("compound_statement", "else_clause")
    return is_block and any(_is_covered(each, covered) for each in node.named_children)


def _problem(file: File, variable: Variable, *, is_listed: bool) -> Problem:
    name, declaration = text(variable.name), variable.declaration
    cause = f"Only some lanes have set `{name}` when it is shuffled, so clang may drop the `if` around that."
    fix = f"Give it a value where it is declared: `{name}{{}}`."
    end = _DECLARATOR.match(file.outline.code, variable.name.end_byte)
    function = file.function_at(declaration)
    # A jump may not pass an initialisation.
    is_passed = kind(declaration.parent) == "case_statement" or "goto" in file.words_of(function)
    edits = (Edit(end.end(), end.end(), "{}"),) if end and not is_passed else ()
    problem = file.problem(variable.name, Code.UNINITIALISED, cause, fix, *edits)
    return problem if is_listed else replace(problem, listed=Listed.NEVER)
