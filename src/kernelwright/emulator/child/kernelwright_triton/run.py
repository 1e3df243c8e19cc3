"""The run's settings, and its records, as emulator/records.py reads them."""

from __future__ import annotations

from importlib import import_module
from typing import Any, NoReturn

_native = import_module("kernelwright_device.native")
SETTINGS: dict[str, Any] = _native.SETTINGS


def has_device() -> bool:
    """Whether this process's torch has been given the emulated device."""
    return bool(_native.library.cache_info().currsize)


def refuse_triton(message: str) -> NoReturn:
    _native.record("other-triton", message)
    raise NotImplementedError(f"T{message[1:]}.")
