"""Recognises nvcc's options among the items of a list."""

from __future__ import annotations

import re
from collections.abc import Sequence

from kernelwright.port.scripts.syntax import STRINGS, Node, leading_string, string_of
from kernelwright.project.flags import is_nvcc_option, takes_a_value

# Leaving one of these out would change what the code does, so each has its own advice.
ADVICE = {
    r"-{1,2}(rdc|relocatable-device-code)(?![= ]false)|-(dc|dlink)\b|--device-(c|link)\b": (
        "On ROCm, compile with -fgpu-rdc and link with hipcc, or put device functions in headers."
    ),
    r"-{1,2}default-stream(?![= ]legacy)": "On ROCm pass -fgpu-default-stream=per-thread instead.",
    r"-{1,2}fmad[= ]false": "On ROCm pass -ffp-contract=off instead.",
    r"-{1,2}(Xcompiler|compiler-options)[= ].*(-fopenmp|-[DIU]|-m|-include)": (
        "On ROCm pass the host compiler's options directly, since hipcc is one compiler for both."
    ),
}


def text_of(item: Node) -> str:
    return string_of(leading_string(item))


def advice_for(option: str) -> str:
    return next((text for pattern, text in ADVICE.items() if re.match(pattern, option)), "")


def option_at(items: Sequence[Node], index: int) -> tuple[str, int]:
    """An item with its value, which may be the next item, and how many items that takes."""
    word = text_of(items[index])
    if not takes_a_value(word) or not isinstance(items[index], STRINGS):
        return word, 1
    value = text_of(items[index + 1]) if index + 1 < len(items) else ""
    return f"{word} {value}".strip(), 2


def droppable(items: Sequence[Node]) -> list[bool]:
    """For each item, whether it is an option of nvcc's that ROCm does without, or its value."""
    result: list[bool] = []
    while len(result) < len(items):
        option, size = option_at(items, len(result))
        taken = items[len(result) : len(result) + size]
        is_whole = len(taken) == size and (size == 2 or _is_one_option(option))
        result += [is_nvcc_option(option) and is_whole and not advice_for(option)] * len(taken)
    return result


def _is_one_option(text: str) -> bool:
    """torch lets one string hold several options, of which hipcc may need some."""
    words = iter(text.split())
    for word in words:
        if not is_nvcc_option(word) or (takes_a_value(word) and not next(words, "")):
            return False
    return True
