"""Reads `[tool.kernelwright]`, and checks the types in other TOML files."""

from __future__ import annotations

import os
import re
import reprlib
import sys
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args, get_origin

import msgspec

from kernelwright.base.choices import one_of, suggestion
from kernelwright.base.errors import UsageError
from kernelwright.base.text import read_text
from kernelwright.knowledge.backends import BACKENDS, Backend

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

# No command, path or variable can hold a NUL.
Text = Annotated[str, msgspec.Meta(pattern=r"^[^\0]*$")]
Texts = tuple[Text, ...]
_Kind = TypeVar("_Kind")
# msgspec's names for types, and TOML's.
_KINDS = {
    "str": "a string",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "array": "a list",
    "object": "a table",
}


class TomlTable(msgspec.Struct, rename="kebab", frozen=True):
    """The types of a table's keys. Other keys are ignored, unless a subclass forbids them."""


class BuildConfig(TomlTable, forbid_unknown_fields=True, frozen=True):
    sources: Texts | None = None
    include: Texts = ()
    cxx_flags: Texts = ()
    device_flags: Texts = ()
    link_flags: Texts = ()
    cmake_args: Texts = ()


class GpuConfig(BuildConfig, frozen=True):
    archs: Texts | None = None


class RocmConfig(GpuConfig, frozen=True):
    version: Text | None = None


class MatrixConfig(TomlTable, forbid_unknown_fields=True, frozen=True):
    backend: Text = "rocm"
    torch: Text = ""
    rocm: Text = ""
    index: Text = ""


class Config(BuildConfig, frozen=True):
    """`[tool.kernelwright]`."""

    name: Text | None = None
    backends: Texts | None = None
    script: Text | None = None
    verify: Text | None = None
    sets: tuple[Texts, ...] | None = None
    backend: Text = "auto"
    emulate: Text = "auto"
    jobs: int | None = None
    timeout: float | None = None
    amd_mirror: Text | None = None
    amd_key: Text | None = None
    debian_mirror: Text | None = None
    debian_keyring: Text | None = None
    rocm_sdk_index: Text | None = None
    host_compiler: Text = "cxx"
    launcher: Text | None = None
    remote_cache: Text | None = None
    cache_size: float = 5.0
    torch_index: Text | None = None
    matrix: dict[str, MatrixConfig] | None = None
    requires: Texts = ()
    gpu_tests: Texts = ()
    emulate_gpu_tests: bool = False
    prepush_verify: bool = False
    commands: dict[str, tuple[Texts, ...]] = msgspec.field(default_factory=dict)
    rocm: RocmConfig = msgspec.field(default_factory=RocmConfig)
    cuda: GpuConfig = msgspec.field(default_factory=GpuConfig)
    cpu: BuildConfig = msgspec.field(default_factory=BuildConfig)

    def archs_for(self, backend: Backend, default: Texts = ()) -> Texts:
        archs: Texts | None = getattr(getattr(self, backend.name), "archs", None)
        return default if archs is None else archs


def read_config(root: Path) -> Config:
    path = root / "pyproject.toml"
    if not os.path.isfile(path):  # noqa: PTH113 (never raises)
        return Config()
    tools = validate(read_toml(path).get("tool", {}), dict[str, Any], path, "tool")
    config = validate(tools.get("kernelwright", {}), Config, path, "tool.kernelwright")
    for backend in config.backends or ():
        one_of(backend, BACKENDS, f"{path}: an item of tool.kernelwright.backends")
    return config


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError as error:
        raise UsageError(f"{path} is not valid TOML: {error}.") from None
    except RecursionError:
        raise UsageError(f"{path} nests its lists or tables too deeply.") from None


def validate(value: Any, kind: type[_Kind], path: Path, name: str = "") -> _Kind:
    """The value as a `kind`. Raises a UsageError that names the innermost key at fault."""
    try:
        return msgspec.convert(value, kind)
    except (msgspec.ValidationError, UnicodeError) as error:
        message = str(error)
    # msgspec's own message leaves out the keys of a dict, and suggests no key.
    if isinstance(value, dict) and (kinds := _kinds_by_key(kind, value)):
        for key, item in value.items():
            if key in kinds:
                validate(item, kinds[key], path, f"{name}.{key}".lstrip("."))
            elif issubclass(kind, TomlTable) and kind.__struct_config__.forbid_unknown_fields:
                raise UsageError(f"{path}: [{name}] has no key '{key}'. {suggestion(key, kinds)}")
    problem = f"cannot be read: {message}"
    if "matching regex" in message:
        problem = "contains a NUL character"
    elif expected := re.match(r"Expected `(\w+)", message):
        name = "each item of " * message.count("[") + name
        name = f"`{inner[1]}` in {name}" if (inner := re.search(r"\]\.(.*)`$", message)) else name
        problem = f"must be {_KINDS[expected[1]]}, but the file has {reprlib.repr(value)}"
    raise UsageError(f"{path}: {name} {problem}.")


def _kinds_by_key(kind: Any, table: dict[str, Any]) -> dict[str, Any]:
    for each in (kind, *get_args(kind)):  # The latter, for `... | None`.
        if get_origin(each) is dict:
            return dict.fromkeys(table, get_args(each)[1])
    if isinstance(kind, type(TomlTable)):
        return {field.encode_name: field.type for field in msgspec.structs.fields(kind)}
    return {}
