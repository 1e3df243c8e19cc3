"""Finds where a thread index is split into a warp index and a lane index."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from tree_sitter import Node

from kernelwright.port.code.file import File
from kernelwright.port.code.program import Program
from kernelwright.port.code.syntax import part, text

_THREAD_DIVIDED = re.compile(
    rb"\b(?:threadIdx|hipThreadIdx_x|t|tx|tid\w*|\w{0,40}[tT]hread_?(?:[iI]dx?|rank)\w*)\b"
    rb"[\w\s.+*()]{0,80}(%|/|&|>>)"
)
_WAVE_SIZE = re.compile(r"\b(warpSize|C10_WARP_SIZE|__AMDGCN_WAVEFRONT_SIZE_*)\b")


def thread_index_splits(
    program: Program, files: Iterable[File], lanes: int
) -> Iterator[tuple[File, Node]]:
    """Each division or remainder of a thread index by `lanes`. `warpSize` counts as 64."""
    divisors = {b"%": lanes, b"/": lanes, b"&": lanes - 1, b">>": lanes.bit_length() - 1}
    for file in files:
        # Searching the text is quicker than visiting every expression.
        for match in _THREAD_DIVIDED.finditer(file.with_macros):
            symbol = file.node_at(*match.span(1))
            split = symbol.parent if symbol else None
            if split and split.start_byte <= match.start() and (by := part(split, "right")):
                value = program.value(file, by)
                is_wave = lanes == 64 and value is None and names_wave_size(program, file, by)
                if value == divisors[match[1]] or is_wave:
                    yield file, split


def names_wave_size(program: Program, file: File, node: Node) -> bool:
    meaning = program.meaning(file, node) if node.type == "identifier" else None
    return bool(_WAVE_SIZE.search(text(meaning[1] if meaning else node)))
