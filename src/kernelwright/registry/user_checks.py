"""Takes the checks from a user's stage, under a time limit, and validates each."""

from __future__ import annotations

import json
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import replace
from typing import Any, get_args

from kernelwright.base.checks import Check, Status
from kernelwright.base.own_time import TimeLimit
from kernelwright.base.typed_json import convert, to_json


def user_checks(call: Callable[[], Any], name: str, time_limit: TimeLimit) -> Iterator[Check]:
    """Yield the function's checks, or a skip if it has none."""
    items = _yielded_or_returned(call)
    end, is_empty = object(), True
    while True:
        with time_limit.running():
            item = next(items, end)
            if item is end:
                break
            check = _validated(item, items)
        is_empty = False
        yield check
    if is_empty:
        yield Check(name, "skip", "the stage reported no check")


def _yielded_or_returned(call: Callable[[], Any]) -> Generator[object, None, None]:
    result = call()
    if isinstance(result, Generator):
        # A failed check that is returned after a `yield` must not be lost.
        result = yield from result
    if isinstance(result, Iterable) and not isinstance(result, str):
        yield from result
    elif result is not None:
        yield result


def _validated(item: object, source: Generator[object, None, None]) -> Check:
    try:
        return _as_stored(item)
    except (TypeError, ValueError) as mistake:
        # Raised at the `yield`, the error has the user's own line in its traceback.
        source.throw(mistake)
        raise


def _as_stored(check: object) -> Check:
    """The check as a report stores it, so that it is the same in every process."""
    if not isinstance(check, Check):
        raise TypeError(f"a stage must yield Check objects, not {check!r}")
    if check.status not in get_args(Status):
        raise ValueError(f"a status is one of {', '.join(get_args(Status))}, not {check.status!r}")
    own = replace(check, data=dict(check.data), stage="")
    return convert(json.loads(to_json(own, allow_nan=False)), Check)
