"""Dataclasses to JSON and back. msgspec checks the types.

The text is the standard library's, since msgspec refuses file names that are not UTF-8.
"""

from __future__ import annotations

import json
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec

_Kind = TypeVar("_Kind")


def to_json(value: object, **options: Any) -> str:
    """A dataclass becomes an object, and any other value that JSON lacks a string."""
    return json.dumps(value, default=_plain, **options)


def convert(value: object, kind: type[_Kind]) -> _Kind:
    """What `json.loads` returned, as a `kind`. Raises a ValueError that names the field at fault."""
    try:
        return msgspec.convert(value, kind, strict=False, dec_hook=lambda _, text: Path(text))
    except msgspec.ValidationError as error:
        raise ValueError(f"not a valid {kind.__name__}: {error}") from None


def _plain(value: object) -> object:
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    return str(value)
