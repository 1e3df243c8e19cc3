"""Finds the comparison of tensors that failed a test. No function of torch or NumPy is replaced."""

from __future__ import annotations

import json
import sys
import traceback
from collections.abc import Iterator, Mapping
from typing import Any

import torch

from . import engine, statements
from .difference import Difference, Tolerance, difference_between
from .operands import kept_operand, operand_of

Locals = Mapping[str, Any]


def find_difference(error: BaseException) -> Difference | None:
    # The functions that raise still have their arguments in the traceback.
    for frame, _ in traceback.walk_tb(error.__traceback__):
        module, function = frame.f_globals.get("__name__", ""), frame.f_code.co_name
        if module.startswith("torch.testing") and function == "assert_close":
            return next(_of_assert_close(frame.f_locals), None)
        if module.startswith("numpy.testing") and function in _NUMPY:
            return _of_numpy(function, frame.f_locals)
    op = statements.deciding_op(error)
    return _of_op(op) if op else None


def _pairs(actual: Any, expected: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(actual, Mapping) and isinstance(expected, Mapping):
        for key in sorted(actual.keys() & expected.keys(), key=str):
            yield from _pairs(actual[key], expected[key])
    elif isinstance(actual, list | tuple) and isinstance(expected, list | tuple):
        for pair in zip(actual, expected, strict=False):
            yield from _pairs(*pair)
    else:
        yield actual, expected


def _of_assert_close(given: Locals) -> Iterator[Difference]:
    for actual, expected in _pairs(given["actual"], given["expected"]):
        first, second = operand_of(actual), operand_of(expected)
        if not (first and second):
            continue
        checked = ["shape", *(name for name in ("dtype", "device") if given[f"check_{name}"])]
        if any(getattr(actual, name, None) != getattr(expected, name, None) for name in checked):
            # It failed for that, and did not look at the values.
            return
        rtol, atol = torch.testing._comparison.get_tolerances(
            first.values, second.values, rtol=given["rtol"], atol=given["atol"]
        )
        if found := difference_between(first, second, Tolerance(rtol, atol, given["equal_nan"])):
            yield found


_NUMPY = {
    "assert_allclose": lambda given: Tolerance(given["rtol"], given["atol"], given["equal_nan"]),
    "assert_array_equal": lambda given: Tolerance(0, 0, True),
    "assert_array_almost_equal": lambda given: Tolerance(0, 1.5 * 10.0 ** -given["decimal"], True),
}


def _of_numpy(function: str, given: Locals) -> Difference | None:
    names = ("actual", "desired") if "actual" in given else ("x", "y")
    first, second = (operand_of(sys.modules["numpy"].asarray(given[name])) for name in names)
    if not (first and second):
        return None
    if first.values.shape != second.values.shape and first.values.dim() and second.values.dim():
        return None
    return difference_between(first, second, _NUMPY[function](given))


def _of_op(op: str) -> Difference | None:
    if not (answer := engine.device().emulated_device_last_comparison(op.encode())):
        return None
    kept = json.loads(answer)
    first, second = kept_operand(kept["first"]), kept_operand(kept["second"])
    if op == "equal" and first.values.shape != second.values.shape:
        return None
    rtol, atol = (float.fromhex(kept[name]) for name in ("rtol", "atol"))
    tolerance = Tolerance(rtol, atol, bool(kept["equal_nan"]))
    return difference_between(first, second, tolerance, kept["position"])
