"""Recognises nvcc's options among the items of a list."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

from kernelwright.knowledge.nvcc_options import advice_for, is_nvcc_option, takes_a_value
from kernelwright.project.python_file import text_of


def options_in(items: Sequence[ast.expr]) -> Iterator[tuple[ast.expr, str, bool]]:
    """Each item, its option, and whether ROCm does without it. A value's option is empty."""
    rest = iter(items)
    for item in rest:
        word = text_of(item)
        has_value = takes_a_value(word) and isinstance(item, ast.Constant)
        value = next(rest, None) if has_value else None
        option = f"{word} {text_of(value)}".strip() if value else word
        is_whole = not isinstance(value, ast.Starred) if value else _is_all_for_nvcc(word)
        can_go = is_nvcc_option(option) and is_whole and not advice_for(option)
        yield item, option, can_go
        if value:
            yield value, "", can_go


def _is_all_for_nvcc(text: str) -> bool:
    """torch lets one string hold several options, of which hipcc may need some."""
    words = iter(text.split())
    for word in words:
        if not is_nvcc_option(word) or (takes_a_value(word) and not next(words, "")):
            return False
    return True
