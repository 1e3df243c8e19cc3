"""Walking a graph that may have cycles, or be too deep for recursion."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")


def reachable(starts: Iterable[T], neighbours: Callable[[T], Iterable[T]]) -> set[T]:
    """The starts and all that they lead to. `neighbours` is called once for each."""
    seen: set[T] = set()
    fresh = set(starts)
    while fresh:
        seen |= fresh
        fresh = set().union(*map(neighbours, fresh)) - seen
    return seen
