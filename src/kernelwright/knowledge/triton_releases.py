"""Which Triton each torch is built for. A CPU wheel of torch brings none, and does not say."""

from __future__ import annotations

import re

# From each release of torch on, what its wheels on PyPI require. ROCm's have the same minor version.
_PINS = {
    (2, 8, 0): "3.4.0",
    (2, 9, 0): "3.5.0",
    (2, 9, 1): "3.5.1",
    (2, 10, 0): "3.6.0",
    (2, 12, 0): "3.7.0",
    (2, 12, 1): "3.7.1",
    (2, 14, 0): "3.8.0",
    (2, 15, 0): "3.9.0",
}
_NEWEST_TORCH = (2, 16)
# Each of these installs the module `triton`, so one overwrites another.
DISTRIBUTIONS = ("triton", "triton-rocm", "pytorch-triton-rocm", "pytorch-triton")


def pinned_triton(torch_version: str) -> str | None:
    """The Triton of a torch such as 2.9.1+cpu. None if the table does not have that torch."""
    numbers = re.match(r"(\d+)\.(\d+)(?:\.(\d+))?", torch_version)
    torch = tuple(int(each or 0) for each in numbers.groups()) if numbers else ()
    earlier = [pin for first, pin in _PINS.items() if first <= torch]
    return earlier[-1] if earlier and torch[:2] <= _NEWEST_TORCH else None


def triton_requirement(torch_version: str) -> str:
    """What to give `pip install`, such as `triton==3.5.1`."""
    pin = pinned_triton(torch_version)
    return f"triton=={pin}" if pin else "triton"
