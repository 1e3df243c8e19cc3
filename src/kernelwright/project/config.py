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
    #: Files, folders or patterns. The `cpu` backend leaves out `.cu` and `.hip`.
    sources: Texts | None = None
    #: Include folders.
    include: Texts = ()
    #: Flags for the host compiler.
    cxx_flags: Texts = ()
    #: Flags for hipcc or nvcc.
    device_flags: Texts = ()
    #: Flags for the link.
    link_flags: Texts = ()
    #: `-D`, `-U` and `-C` options for CMake.
    cmake_args: Texts = ()


class GpuConfig(BuildConfig, frozen=True):
    #: The default for `--arch`.
    archs: Texts | None = None


class RocmConfig(GpuConfig, frozen=True):
    #: The default for `--rocm`.
    version: Text | None = None


class MatrixConfig(TomlTable, forbid_unknown_fields=True, frozen=True):
    backend: Text = "rocm"
    torch: Text = ""
    rocm: Text = ""
    index: Text = ""


class Config(BuildConfig, frozen=True):
    """`[tool.kernelwright]`. The `#:` comments here and above go into the reference page."""

    #: `TORCH_EXTENSION_NAME`. Default: the folder's name.
    name: Text | None = None
    #: Those that the project supports. The hook checks each, and `auto` builds `cpu` if it is here.
    backends: Texts | None = None
    #: The default for `--script`, which the pre-push check reads too.
    script: Text | None = None
    #: A script that checks the built library, already loaded, and exits non-zero if it is wrong.
    verify: Text | None = None
    #: Sources for `build.incremental`. Default: the first, the first two, the last. Then all.
    sets: tuple[Texts, ...] | None = None
    #: The default for `--backend`.
    backend: Text = "auto"
    #: The default for `--emulate`.
    emulate: Text = "auto"
    #: The default for `--jobs`.
    jobs: int | None = None
    #: The default for `--timeout`.
    timeout: float | None = None
    #: Porting rules and finding codes that `port.scan`, `port.fix` and `build.each`'s scan leave out.
    ignore: Texts = ()
    #: A mirror of AMD's repositories.
    amd_mirror: Text | None = None
    #: The fingerprint of the key that signs that mirror.
    amd_key: Text | None = None
    #: A mirror of Debian's archive.
    debian_mirror: Text | None = None
    #: The keyring that verifies Debian's archive.
    debian_keyring: Text | None = None
    #: A mirror of the index of AMD's pip SDK.
    rocm_sdk_index: Text | None = None
    #: `cxx`, or `clang` to give the host files of a ROCm build to the toolchain's clang.
    host_compiler: Text = "cxx"
    #: A compiler launcher in the place of ccache, such as `sccache`, or `none`.
    launcher: Text | None = None
    #: ccache's remote storage, such as `redis://HOST`.
    remote_cache: Text | None = None
    #: Gigabytes for ccache, and as many again for the other caches.
    cache_size: float = 5.0
    #: Where sessions get torch. `{build}` stands for `rocm7.0`, `cu130` or `cpu`.
    torch_index: Text | None = None
    #: Nox sessions in the place of ours, each with `backend`, `torch`, `rocm` and `index`.
    matrix: dict[str, MatrixConfig] | None = None
    #: Packages to install in each session's venv.
    requires: Texts = ()
    #: Arguments for Python that run the tests, in a session or in `test.run`.
    gpu_tests: Texts = ()
    #: Whether a session runs them on the emulator if there is no AMD GPU.
    emulate_gpu_tests: bool = False
    #: Whether the pre-push check runs `verify` too.
    prepush_verify: bool = False
    #: Further Nox sessions, each a list of commands.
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
