"""Recognises nvcc's options among the items of a list."""

from __future__ import annotations

from collections.abc import Sequence

from kernelwright.knowledge.nvcc_options import advice_for, is_nvcc_option, takes_a_value
from kernelwright.port.scripts.syntax import STRINGS, Node, leading_string, string_of


def text_of(item: Node) -> str:
    return string_of(leading_string(item))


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
