"""Compile errors from a C++ standard that is too old for the code, or for torch's headers."""

from __future__ import annotations

import re

from kernelwright.base.checks import Code, Finding
from kernelwright.diagnose.logs.build_facts import BuildFacts
from kernelwright.diagnose.logs.messages import Error
from kernelwright.diagnose.logs.names import missing_name

_DEMANDED = re.compile(
    r"C\+\+(\d\d) or later|(?:need|requires?)(?: at least)? C\+\+ ?(\d\d)|C\+\+(\d\d) is required"
)
_GCC_NOTE = re.compile(r"only available (?:from C\+\+|with '?-std=c\+\+)(\d\d|1z|2a)")
# What each standard added to namespace std.
_ADDED = {
    20: re.compile(
        r"span|bit_cast|ranges|views|numbers|source_location|remove_cvref(_t)?|type_identity(_t)?"
        r"|same_as|integral|floating_point|convertible_to|derived_from|invocable|ssize|erase_if"
        r"|cmp_(less|greater|equal|not_equal)\w*|popcount|count[lr]_(zero|one)|has_single_bit"
        r"|bit_(ceil|floor|width)|endian|(strong|weak|partial)_ordering|is_constant_evaluated"
        r"|to_array|construct_at|lerp|midpoint|is_(un)?bounded_array(_v)?"
    ),
    17: re.compile(
        r"optional|nullopt(_t)?|make_optional|variant|monostate|visit|get_if|holds_alternative|any"
        r"|w?string_view|basic_string_view|byte|apply|invoke(_result(_t)?)?|clamp|gcd|lcm|void_t"
        r"|(con|dis)junction(_v)?|negation(_v)?|bool_constant|in_place(_t)?|filesystem|scoped_lock"
        r"|shared_mutex|as_const|launder|is_invocable\w*|(is|has)_\w+_v|tuple_size_v"
    ),
}
_KEYWORDS_OF_20 = ("concept", "requires", "consteval", "constinit", "char8_t")
_DRAFTS = {"98": 3, "0x": 11, "1y": 14, "1z": 17, "2a": 20, "2b": 23, "2c": 26}


def old_standard(error: Error, facts: BuildFacts) -> Finding | None:
    needed, used = _needed(error), _year(facts.standard)
    # With a standard that is new enough, a missing name is a missing include.
    if not needed or used >= needed:
        return None
    newer = f"-std=c++{needed}"
    whose, fix = "this code", f"Compile it with {newer}, in place of any other -std flag."
    if "/torch/include/" in error.location.file or "sys/overlay/" in error.location.file:
        whose = "this torch's headers"
        fix = f"Remove the project's -std flag, so that torch's applies, or change it to {newer}."
    if used:
        cause = f"{facts.standard} is too old for {whose}: C++{needed} or later is needed."
        return Finding(Code.CXX_STANDARD, cause, fix, subject=facts.standard)
    if error.own and (missing := missing_name(error)) and not _GCC_NOTE.search(error.whole):
        cause = (
            f"{missing} needs C++{needed}. Either the standard is older, or an include is missing."
        )
        return Finding(Code.CXX_STANDARD, cause, f"Include its header, and compile with {newer}.")
    cause = f"C++{needed} is needed for {whose}. The build probably sets an older standard."
    return Finding(Code.CXX_STANDARD, cause, fix)


def _needed(error: Error) -> int:
    if match := _DEMANDED.search(error.text):
        return int(next(filter(None, match.groups())))
    if note := _GCC_NOTE.search(error.whole):
        return _year(note[1])
    missing = missing_name(error)
    if missing and missing.scope == "std":
        return next((year for year, names in _ADDED.items() if names.fullmatch(missing.name)), 0)
    return 20 if missing and str(missing) in _KEYWORDS_OF_20 else 0


def _year(standard: str) -> int:
    """17 for `-std=c++17` or `-std=gnu++1z`, and 0 if it is not known."""
    ending = standard[-2:]
    return _DRAFTS.get(ending) or (int(ending) if ending.isdecimal() else 0)
