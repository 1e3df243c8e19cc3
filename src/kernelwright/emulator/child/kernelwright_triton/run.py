"""The run's settings, and its records, as emulator/records.py reads them."""

from __future__ import annotations

import json
from functools import cache
from importlib import import_module
from typing import Any

_native = import_module("kernelwright_device.native")
SETTINGS: dict[str, Any] = _native.SETTINGS
refuse_if = _native.refuse_if


def has_device() -> bool:
    """Whether this process's torch has been given the emulated device."""
    return bool(_native.library.cache_info().currsize)


def record(kind: str, **fields: object) -> None:
    _append_once(json.dumps({"kind": kind, **fields}))


@cache
def _append_once(line: str) -> None:
    _native.append_record(line)
