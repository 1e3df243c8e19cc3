"""Classifies statements by their effect: real work, a stub, or only a hint.

It works on text, since one branch of an `#if` may not parse on its own.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from kernelwright.port.guards.regions import Definition

# Returns the definitions of a function or macro, if they are short enough to be stubs.
LookUp = Callable[[str], Sequence[Definition]]


class Effect(Enum):
    # A hint, a check, a message, or nothing at all.
    NONE = auto()
    # Returns nothing, zero or an error.
    RETURNS_EARLY = auto()
    FAILS = auto()
    # Fails under a condition.
    MAY_FAIL = auto()
    SETS_ZERO = auto()
    # Declares or returns a constant, or declares a copy.
    GIVES_VALUE = auto()
    WORKS = auto()


FAILURES = frozenset((Effect.FAILS, Effect.MAY_FAIL))


@dataclass(frozen=True)
class Statement:
    # The `if (...)`, `for (...)`, `else` and labels before it.
    control: str
    text: str


_DELIMITER = re.compile(r"[(){};]")
_CONTROL = re.compile(
    r"\s*(?:(?:if\s+constexpr|if|for|while|switch)\s*(\()|(?:else|do|try)\b|default\s*:"
    r"|case\b(?:::|[^:])*:)"
)
_EMPTY_BRACES = re.compile(r"(\breturn\b|=)[\w\s:<>]{0,99}\{[\s0.f,]*\}")
_UNSET_RESULT = re.compile(r"\b\w+\s+(\w+)\s*(?:=\s*0\s*)?;\s*return\s+\1\s*;")
_ZERO_LITERAL = (
    r"(?:0[.0xfFuUlL]*\b\.?|-1|false|nullptr|NULL|NAN|-?INFINITY|-?FLT_MAX"
    r"|(?:\w+::)?nullopt|cudaError\w+)"
)
_TYPE = (
    r"(?:[\w:]*(?:\b[A-Z]|_t|Tensor|half2?|float(?:16)?|double|int|_cast)|make_\w+|__[a-z]+2\w+)"
)
_ZERO = rf"(?:\([\w\s:*]+\)\s*)?(?:{_ZERO_LITERAL}|{_TYPE}?\((?:{_ZERO_LITERAL}(?:, ?{_ZERO_LITERAL})*)?\))"
_CONSTANT = (
    r"(?:[-+*/<>|()\s\"]|\b(?:\d\w*(?:\.\w*)?|true|cudaSuccess|[A-Z_][A-Z_\d]+)\b(?!\s*\())+"
)
_DECLARATION = r"(?!(?:return|delete|goto)\b)[\w:]+(?:[\s*&]+[\w:]+)+(?:\s*\[[^=]*\])?\s*"
_HINTS = (
    *(r"__builtin_(?:assume\w*|prefetch|unreachable)", "__assume", "__nanosleep", "_Pragma"),
    *("__launch_bounds__", "__maxnreg__", "__align__", "alignas", "__attribute__", "__declspec"),
    *(r"\w*(?i:prefetch)\w*", "cudaMemAdvise", r"cu\w+SetAttribute", "cudaFuncSetCacheConfig"),
    *("cublasSetMathMode", r"nvtx\w+", r"cudaProfiler\w+"),
    # These order overlapping launches, which ROCm does not have.
    *("cudaGridDependencySynchronize", "cudaTriggerProgrammaticLaunchCompletion"),
    # These only wait for asynchronous copies, which count as work themselves.
    *("__pipeline_commit", "__pipeline_wait_prior"),
)
_HINTS_IN_PTX = re.compile(
    r"griddepcontrol|prefetch|nanosleep|setmaxnreg|\.pragma|cp\.async\.(?:commit|wait)"
)
_CHECK = r"\w*(?:assert|ASSERT|TORCH_CHECK)\w*"
_KINDS = {
    Effect.FAILS: (
        rf"{_CHECK}\s*\(\s*(?:(?:false|0)\s*[,)&]|!\s*\"|\"\s*\"\s*&&\s*(?:false|0)).*|throw\b.*"
        r"|(?:std::)?(?:__trap|__builtin_trap|__brkpt|abort|exit|terminate|AT_ERROR"
        r"|C10_THROW_ERROR|CUTE_INVALID_CONTROL_PATH|CUTLASS_NOT_IMPLEMENTED)\s*\(.*"
    ),
    Effect.NONE: (
        r"|static_cast\(\s*\w+\s*\)|std::ignore\s*=\s*\w+"
        rf"|break|continue|\(\s*void\s*\)\s*\w+|\(\s*\(\s*void\s*\)\s*0\s*\)|{_CHECK}\s*\(.*"
        r"|(?:std::)?(?:f?printf|f?puts|fflush|TORCH_WARN\w*|\w*UNUSED\w*)\s*\(.*"
        rf"|std::c(?:out|err)\b.*|(?:using|typedef)\b.*|{_DECLARATION}(?:,[\w\s*]+)*"
    ),
    Effect.RETURNS_EARLY: rf"return\b\s*(?:{_ZERO})?",
    Effect.SETS_ZERO: rf"{_ZERO}|[^=]*[^-+*/|&^<>!=]=\s*{_ZERO}",
    Effect.GIVES_VALUE: (
        rf"(?:return\b)?{_CONSTANT}|(?:static\s+)?constexpr\b.*"
        rf"|{_DECLARATION}=(?!.*\w\s*\().*"
    ),
}
_PATTERNS = {effect: re.compile(pattern) for effect, pattern in _KINDS.items()}
_TEMPLATE_ARGUMENTS = re.compile(r"<[^<>=()]*(?:<[^<>=()]*>[^<>=()]*)*>")
_CALL = re.compile(r"(?:\w+::)*(\w+)\s*(\(.*\))?")
# Calls that count as work even inside a condition or an error check.
_ACTION = re.compile(r"<<<|\b(?:atomic|cu[a-z]*[A-Z])\w*\s*\(")
_HINT = re.compile(rf"(?:\w+\s*\(\s*)?(?:\w+::)*(?:{'|'.join(_HINTS)})\s*[(<]")
_ASM = re.compile(r"(?:asm|__asm|__asm__)\b[^\"]*(\"[^:]*)")
# Limits on how many characters of a statement are read, and how deep calls are followed.
_MAX_LENGTH, _MAX_CALL_DEPTH = 300, 3


def statements(code: str) -> Iterator[Statement]:
    code = _UNSET_RESULT.sub("return 0;", _EMPTY_BRACES.sub(r"\1 0", code))
    depth = start = 0
    for mark in _DELIMITER.finditer(code):
        depth = max(depth + (mark[0] == "(") - (mark[0] == ")"), 0)
        if depth == 0 and mark[0] != ")":
            yield from _statement(code[start : mark.start()])
            start = mark.end()
    yield from _statement(code[start:])


def _statement(piece: str) -> Iterator[Statement]:
    end = 0
    while control := _CONTROL.match(piece, end):
        end = _closing(piece, control.end()) if control[1] else control.end()
    if piece.strip():
        yield Statement(piece[:end].strip(), " ".join(piece[end:].split()))


def _closing(code: str, start: int) -> int:
    """The end of the bracket that is open at `start`."""
    depth = 1
    for mark in _DELIMITER.finditer(code, start):
        depth += (mark[0] == "(") - (mark[0] == ")")
        if depth == 0:
            return mark.end()
    return len(code)


def effects_of(code: str, look_up: LookUp, depth: int = 0) -> set[Effect]:
    found: set[Effect] = set()
    is_conditional = False
    for statement in statements(code):
        is_conditional |= statement.control not in ("", "do")
        effect = effect_of(statement.text, look_up, depth)
        if effect is Effect.FAILS and not is_conditional:
            # The statements around it only prepare the message, or silence a warning.
            return {effect}
        found.add(Effect.MAY_FAIL if effect is Effect.FAILS else effect)
        if _ACTION.search(statement.control):
            found.add(Effect.WORKS)
    return found - {Effect.NONE}


def effect_of(statement: str, look_up: LookUp, depth: int = 0) -> Effect:
    if asm := _ASM.match(statement):
        if re.fullmatch(r"\W*trap\W*", asm[1]):
            return Effect.FAILS
        return Effect.NONE if _HINTS_IN_PTX.search(asm[1]) else Effect.WORKS
    if _HINT.match(statement):
        return Effect.NONE
    plain = _TEMPLATE_ARGUMENTS.sub("", statement[:_MAX_LENGTH])
    effect = next((e for e, pattern in _PATTERNS.items() if pattern.fullmatch(plain)), Effect.WORKS)
    if effect is not Effect.FAILS and _ACTION.search(statement):
        return Effect.WORKS
    call = _CALL.fullmatch(plain)
    if not (call and depth < _MAX_CALL_DEPTH and (called := look_up(call[1]))):
        return effect
    inner = set().union(*(effects_of(each.body, look_up, depth + 1) for each in called))
    if inner == {Effect.FAILS}:
        return Effect.FAILS
    has_inner_call = "(" in (call[2] or "")[1:]
    does_nothing = inner <= {Effect.RETURNS_EARLY, *FAILURES} and not has_inner_call
    return Effect.NONE if does_nothing else effect


def is_stub(effects: set[Effect]) -> bool:
    """Whether code with these effects computes nothing."""
    return effects.isdisjoint((Effect.WORKS, Effect.GIVES_VALUE))
