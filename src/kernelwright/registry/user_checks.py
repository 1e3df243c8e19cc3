"""Takes the checks from a user's stage, under a time limit, and validates each."""

from __future__ import annotations

import json
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import replace
from typing import Any, get_args

from kernelwright.checks import Artifact, Check, Finding, Status
from kernelwright.report.document import check_from, check_record
from kernelwright.workflow.own_time import Allowance


def user_checks(call: Callable[[], Any], name: str, allowance: Allowance) -> Iterator[Check]:
    """The function may yield its checks, or return one or several."""
    with allowance.running():
        result = call()
        if not isinstance(result, Iterable):
            result = () if result is None else (result,)
        items = iter(result)
    end, is_empty = object(), True
    while True:
        with allowance.running():
            item = next(items, end)
            if item is end:
                break
            check = _validated(item, items)
        is_empty = False
        yield check
    if is_empty:
        yield Check(name, "skip", "the stage reported no check")


def _validated(item: object, source: Iterator[object]) -> Check:
    try:
        return _as_stored(item)
    except (TypeError, ValueError) as mistake:
        if isinstance(source, Generator):
            # Raised at the `yield`, the error has the user's own line in its traceback.
            source.throw(mistake)
        raise


def _as_stored(check: object) -> Check:
    """The check as a report stores it, so that it is the same in every process."""
    if not isinstance(check, Check):
        raise TypeError(f"a stage must yield Check objects, not {check!r}")
    if check.status not in get_args(Status):
        raise ValueError(f"a status is one of {', '.join(get_args(Status))}, not {check.status!r}")
    for name, kind in (("findings", Finding), ("details", str), ("artifacts", Artifact)):
        items = getattr(check, name)
        if not (isinstance(items, tuple | list) and all(isinstance(x, kind) for x in items)):
            raise TypeError(f"a check's {name} must be a tuple of {kind.__name__}, not {items!r}")
    texts = [
        check.id,
        check.summary,
        *(t for f in check.findings for t in (f.code, f.cause, f.fix)),
    ]
    for text in texts:
        if not isinstance(text, str):
            raise TypeError(f"an id, summary, code, cause or fix must be a string, not {text!r}")
    stored = check_from(json.loads(json.dumps(check_record(check), default=str, allow_nan=False)))
    return replace(stored, lacks_hardware=check.lacks_hardware)
