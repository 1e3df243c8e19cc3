"""tree-sitter's CUDA parser."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

import tree_sitter_cuda
from tree_sitter import Language, Node, Parser, Query, QueryCursor, Range

_CUDA = Language(tree_sitter_cuda.language())


def parse(code: bytes, spans: Sequence[tuple[int, int]] = ()) -> Node:
    """Parse the code, or only these spans of it."""
    ranges = [Range((0, start), (0, end), start, end) for start, end in spans]
    return Parser(_CUDA, included_ranges=ranges or None).parse(code).root_node


def captured(node: Node, pattern: str) -> list[Node]:
    """What a query's `@it` matches under the node, in the order of the text."""
    found = QueryCursor(_query(pattern)).captures(node).get("it", [])
    return sorted(found, key=lambda each: each.start_byte)


@cache
def _query(pattern: str) -> Query:
    return Query(_CUDA, pattern)


def text(node: Node | None) -> str:
    return (node.text or b"").decode(errors="surrogateescape") if node else ""
