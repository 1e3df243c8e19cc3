"""What a hint needs to know of the source, since the machine code does not show it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from kernelwright.base.graphs import reachable
from kernelwright.base.text import read_if_present
from kernelwright.cpp.lexer import without_comments
from kernelwright.emulator.source_lines import Line

_SHIFT = re.compile(r"(?<![<>])(?:<<|>>)=?(?![<>])")
_ROTATE = re.compile(r"(\w+)\s*(<<|>>)[^|]*\|[\s(]*\1\s*(?!\2)(<<|>>)")
_MASK = re.compile(r"(?<!&)[&%]=?(?!&)[\s(]*(\w+)")
_NAME = re.compile(r"\b[A-Za-z_]\w*")
_FUNCTION_START = re.compile(r"__global__|__device__")


def has_unmasked_shift(root: Path, lines: Sequence[Line], width: int) -> bool:
    """Whether the innermost line shifts by a count that the program does not wrap itself.

    AMD's shifts wrap, so the compiler drops the mask in `1u << (n & 31)`. A line with no shift has
    one of the compiler's own, or of a library function.
    """
    if not lines:
        return False
    texts = [_text_up_to(root, line) for line in lines]
    own, *callers = (text.rpartition("\n")[2] for text in texts)
    counts = [_count_at(own, shift.end()) for shift in _SHIFT.finditer(own)]
    variable = [count for count in counts if _NAME.search(count)]
    if not variable or _ROTATE.search(own):
        return False
    expressions = reachable([*variable, *callers], lambda each: _definitions(each, texts))
    return not any(_has_mask(_without_subscripts(each), width) for each in expressions)


def mentions_ballot(root: Path, lines: Sequence[Line]) -> bool:
    """The compiler also keeps the conditions of branches as masks of lanes."""
    return any("ballot" in without_comments(read_if_present(root / n.file)) for n in lines)


def _text_up_to(root: Path, line: Line) -> str:
    lines = read_if_present(root / line.file).split("\n")
    return without_comments("\n".join(lines[: line.number]))


def _count_at(text: str, start: int) -> str:
    """The right operand of a shift, which ends at an operator that binds less tightly."""
    depth = 0
    for place in range(start, len(text)):
        depth += (text[place] in "([") - (text[place] in ")]")
        if depth < 0 or (depth == 0 and text[place] in ";,&|^?:<="):
            return text[start:place]
    return text[start:]


def _without_subscripts(expression: str) -> str:
    return re.sub(r"\[[^\[\]]*\]", "", expression)


def _definitions(expression: str, texts: Sequence[str]) -> Iterator[str]:
    """What its names are set to in the same function, or stand for as macros and functions."""
    for name in set(_NAME.findall(_without_subscripts(expression))):
        for text in texts:
            function = _FUNCTION_START.split(text)[-1]
            yield from re.findall(rf"\b{name}\s*([&%]?=(?!=)[^;]*)", function)
            yield from re.findall(rf"#\s*define\s+{name}\b(.*)", text)
            yield from re.findall(rf"\b{name}\s*\([^(){{}};]*\)\s*{{\s*return([^;]*)", text)


def _has_mask(expression: str, width: int) -> bool:
    """A constant with a name may be any mask."""
    wraps = {str(width), str(width - 1), hex(width), hex(width - 1)}
    return any(
        operand.lower().rstrip("ul") in wraps or not (operand[0].isdigit() or operand == "warpSize")
        for operand in _MASK.findall(expression)
    )
