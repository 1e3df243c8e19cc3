"""Building a graph from its edges, and walking one that may have cycles or be very deep."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")
U = TypeVar("U")


def grouped(pairs: Iterable[tuple[T, U]]) -> dict[T, list[U]]:
    """For each first item, the second items that it is paired with. Both keep their order."""
    groups: dict[T, list[U]] = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return groups


def reachable(starts: Iterable[T], neighbours: Callable[[T], Iterable[T]]) -> set[T]:
    """The starts and all that they lead to. `neighbours` is called once for each."""
    seen: set[T] = set()
    fresh = set(starts)
    while fresh:
        seen |= fresh
        fresh = set().union(*map(neighbours, fresh)) - seen
    return seen
