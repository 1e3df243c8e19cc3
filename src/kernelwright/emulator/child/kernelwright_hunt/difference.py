"""The first wrong element of a comparison, and what the values say about the kind of error."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import torch

from . import engine
from .operands import Operand, dtype_named, from_bytes

# How many steps of its dtype a float may be off through rounding. Sums of narrow types are made in
# float32, and rounded only once.
_LAST_BITS = {torch.float64: 32, torch.float32: 32, torch.float16: 2, torch.bfloat16: 2}


@dataclass(frozen=True)
class Tolerance:
    rtol: float
    atol: float
    equal_nan: bool


@dataclass(frozen=True)
class Difference:
    operands: tuple[Operand, Operand]
    tolerance: Tolerance
    is_wrong: torch.Tensor
    index: tuple[int, ...]
    # The place in the emulator's journal at which the comparison was made.
    position: int

    def elements(self) -> list[tuple[int, int]]:
        """Empty if neither is known to come from the device."""
        both = [operand.element(self.index) for operand in self.operands]
        return both if any(address for address, _ in both) else []

    def has_value_of(self, side: int, writer: dict[str, Any]) -> bool:
        """Whether what a kernel stored, converted as its copies did, is what was compared."""
        content, seen = bytes(writer["value"]), self._values(side)[self.index].reshape(1)
        for source, target in reversed(writer["copies"]):
            if source != target:
                content = _bytes_of(
                    from_bytes(content, dtype_named(source)).to(dtype_named(target))
                )
        stored = from_bytes(content, seen.dtype)
        if writer["kind"] == "atomic" and seen.is_floating_point():
            # The order of the blocks decides how their sum is rounded.
            return torch.allclose(stored.double(), seen.double(), 0.05, 0.01, equal_nan=True)
        return _text(stored) == _text(seen)

    def facts(self) -> dict[str, Any]:
        """The fields of `Difference` in emulator/hunt/model.py."""
        return {
            "index": self.index,
            "values": [_text(self._values(side)[self.index]) for side in (0, 1)],
            "wrong": int(self.is_wrong.sum()),
            "total": self.is_wrong.numel(),
            "is_float": any(each.values.is_floating_point() for each in self.operands),
            "has_nan": any(self._wrong_values(side).isnan().any() for side in (0, 1)),
            "needs_tolerance": self._needs_tolerance(),
            "may_be_recorded": [_may_be_recorded(each.values) for each in self.operands],
        }

    def _values(self, side: int) -> torch.Tensor:
        return self.operands[side].values.expand(self.is_wrong.shape)

    def _wrong_values(self, side: int) -> torch.Tensor:
        return _comparable(self._values(side))[self.is_wrong]

    def _needs_tolerance(self) -> bool:
        dtypes = [each.values.dtype for each in self.operands]
        if self.tolerance.rtol or self.tolerance.atol or not set(dtypes) <= _LAST_BITS.keys():
            return False
        first, second = (self._wrong_values(side).double() for side in (0, 1))
        # Where terms cancel, the error is that of a typical value.
        typical = self._values(1).double().abs().nan_to_num(0, 0, 0).median()
        step = max(torch.finfo(dtype).eps * _LAST_BITS[dtype] for dtype in dtypes)
        error = (first - second).abs()
        is_small = error.isfinite() & (error <= step * second.abs().clamp(min=typical))
        # Whole numbers are exact, so a count that is off by one is no matter of rounding.
        is_whole = (first == first.round()) & (second == second.round())
        return bool(is_small.all() and not is_whole.all())


def difference_between(
    first: Operand, second: Operand, tolerance: Tolerance, position: int = engine.NOW
) -> Difference | None:
    a, b = _comparable(first.values), _comparable(second.values)
    dtype = torch.promote_types(a.dtype, b.dtype)
    is_wrong = ~torch.isclose(
        a.to(dtype), b.to(dtype), tolerance.rtol, tolerance.atol, tolerance.equal_nan
    )
    if not is_wrong.any():
        return None
    rest, index = int(is_wrong.flatten().byte().argmax()), []
    for size in reversed(is_wrong.shape):
        rest, place = divmod(rest, size)
        index.append(place)
    return Difference((first, second), tolerance, is_wrong, tuple(index[::-1]), position)


def _comparable(values: torch.Tensor) -> torch.Tensor:
    """The CPU has few ops for fp8, and for the wider unsigned types."""
    if values.is_floating_point():
        return values.float() if values.element_size() == 1 else values
    return values if values.is_complex() else values.long()


def _may_be_recorded(values: torch.Tensor) -> bool:
    """Whether they could have been saved from another run, unlike the ones that a softmax sums to."""
    if not values.is_floating_point():
        return False
    wide = values.double()
    return len(wide[wide != wide.round()].unique()) > 1


def _bytes_of(element: torch.Tensor) -> bytes:
    return bytes(element.clone(memory_format=torch.contiguous_format).view(torch.uint8).tolist())


def _text(element: torch.Tensor) -> str:
    """A float gets the fewest digits that tell it from its neighbours."""
    value = element.item()
    if not (isinstance(value, float) and math.isfinite(value)):
        return str(value).replace("nan", "NaN")
    rounded = (float(f"{value:.{digits}g}") for digits in range(4, 18))
    return str(next((n for n in rounded if element.new_tensor(n).item() == value), value))
