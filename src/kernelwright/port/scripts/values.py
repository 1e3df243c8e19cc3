"""What is known of a value without running the script, and which literals it may hold."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from kernelwright.port.scripts.syntax import Node

UNKNOWN = object()
Key = str | int
_MOST_PROBES = 8
_MOST_KEYS = 3


@dataclass(frozen=True, eq=False)
class Value:
    truth: bool | None = None
    constant: object = UNKNOWN
    # The dotted name of something imported.
    name: str = ""
    # The string literal or `def` that made it.
    node: Node | None = None
    # The values that it may be or hold. This grows as the script appends to a list.
    parts: list[Value] = field(default_factory=list)
    # Its parts are stored under a key, or are a dictionary read at a key or less a key.
    under: Key | None = None
    read_at: Key | None = None
    without: Key | None = None
    # Names what ROCm lacks, such as CUDA_HOME, where this is None for that reason.
    lacks: str = ""
    # The tests for CUDA that it depends on, and the result towards which they push it on ROCm.
    probes: tuple[Node, ...] = ()
    leaning: bool = False


def known(constant: object) -> Value:
    return Value(bool(constant), constant)


def boolean(truth: bool | None) -> Value:
    return Value() if truth is None else known(truth)


def holding(*parts: Value) -> Value:
    return Value(parts=list(parts))


def copy_of(value: Value) -> Value:
    """The same value, to which the script can append without changing the original."""
    return replace(value, parts=[value], under=None, read_at=None, without=None)


def either(values: Sequence[Value]) -> Value:
    """What is known of a value that is one of these."""
    if not values:
        return Value()
    first = values[0]
    if all(each is first for each in values):
        return first
    leaning = next((each.leaning for each in values if each.probes), False)
    probes = (probe for each in values if each.leaning == leaning for probe in each.probes)
    return Value(
        truth=first.truth if all(each.truth == first.truth for each in values) else None,
        constant=first.constant if all(v.constant == first.constant for v in values) else UNKNOWN,
        name=first.name if all(each.name == first.name for each in values) else "",
        parts=list(values),
        probes=tuple(dict.fromkeys(probes))[:_MOST_PROBES],
        leaning=leaning,
    )


def literals(values: Iterable[Value], *keys: Key) -> Iterator[Node]:
    """The literals that the values may hold. Of a dictionary, only those under the keys."""
    pending = [(value, keys) for value in values]
    seen = set()
    while pending:
        value, wanted = state = pending.pop()
        if state in seen:
            continue
        seen.add(state)
        if value.node:
            yield value.node
        if value.read_at is not None:
            wanted = (value.read_at, *wanted)[:_MOST_KEYS]
        elif wanted and value.without == wanted[0]:
            continue
        elif wanted and type(value.under) is type(wanted[0]):
            if value.under != wanted[0]:
                continue
            wanted = wanted[1:]
        pending += ((part, wanted) for part in value.parts)
