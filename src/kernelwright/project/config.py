"""Reads and validates `[tool.kernelwright]`."""

from __future__ import annotations

import os
import reprlib
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kernelwright.base.errors import UsageError
from kernelwright.base.text import read_text
from kernelwright.knowledge.backends import BACKENDS

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib
from kernelwright.base.choices import suggestion

# A schema mirrors the data: a type, a one-item list, or a table whose key "*" admits any name.
_BUILD: dict[str, Any] = {
    "sources": [str],
    "include": [str],
    "cxx-flags": [str],
    "device-flags": [str],
    "link-flags": [str],
    "cmake-args": [str],
}
_SCHEMA: dict[str, Any] = {
    **_BUILD,
    "name": str,
    "backends": [str],
    "script": str,
    "verify": str,
    "sets": [[str]],
    "backend": str,
    "emulate": str,
    "jobs": int,
    "timeout": float,
    "amd-mirror": str,
    "amd-key": str,
    "debian-mirror": str,
    "debian-keyring": str,
    "rocm-sdk-index": str,
    "host-compiler": str,
    "launcher": str,
    "remote-cache": str,
    "cache-size": float,
    "torch-index": str,
    "matrix": {"*": {"backend": str, "torch": str, "rocm": str, "index": str}},
    "requires": [str],
    "gpu-tests": [str],
    "emulate-gpu-tests": bool,
    "prepush-verify": bool,
    "commands": {"*": [[str]]},
    "rocm": {**_BUILD, "archs": [str], "version": str},
    "cuda": {**_BUILD, "archs": [str]},
    "cpu": _BUILD,
}
_KINDS = {str: "a string", int: "a whole number", float: "a number", bool: "true or false"}


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError as error:
        raise UsageError(f"{path} is not valid TOML: {error}.") from None
    except RecursionError:
        raise UsageError(
            f"{path} nests lists or tables hundreds deep, which is too deep."
        ) from None


def validate(value: Any, schema: Any, name: str, path: Path, *, closed: bool = True) -> None:
    """Raise a UsageError unless `value` fits `schema`. Unknown keys pass when not `closed`."""
    if isinstance(schema, dict):
        if not isinstance(value, dict):
            raise UsageError(f"{path}: {name} must be a table, not {reprlib.repr(value)}.")
        for key, item in value.items():
            inner = schema.get(key, schema.get("*"))
            if inner is not None:
                validate(item, inner, f"{name}.{key}".lstrip("."), path, closed=closed)
            elif closed:
                raise UsageError(f"{path}: [{name}] has no key '{key}'. {suggestion(key, schema)}")
    elif isinstance(schema, list):
        if not isinstance(value, list):
            raise UsageError(f"{path}: {name} must be a list, not {reprlib.repr(value)}.")
        for item in value:
            validate(item, schema[0], f"each item of {name}", path, closed=closed)
    elif type(value) is not schema and not (schema is float and type(value) is int):
        raise UsageError(f"{path}: {name} must be {_KINDS[schema]}, not {reprlib.repr(value)}.")
    elif isinstance(value, str) and "\0" in value:
        raise UsageError(f"{path}: {name} contains a NUL character.")


def read_config(root: Path) -> Mapping[str, Any]:
    path = root / "pyproject.toml"
    if not os.path.isfile(path):  # noqa: PTH113 (never raises)
        return {}
    document = read_toml(path)
    validate(document, {"tool": {}}, "", path, closed=False)
    table: dict[str, Any] = document.get("tool", {}).get("kernelwright", {})
    validate(table, _SCHEMA, "tool.kernelwright", path)
    for backend in table.get("backends", ()):
        if backend not in BACKENDS:
            raise UsageError(
                f"{path}: unknown backend '{backend}'. {suggestion(backend, BACKENDS)}"
            )
    return table
