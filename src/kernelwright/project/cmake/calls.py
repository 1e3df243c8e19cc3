"""The folder and the variables with which a project's own build would configure CMake."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from kernelwright.base.errors import UsageError
from kernelwright.project.cmake_run import CMakeCall
from kernelwright.project.config import Text, Texts, TomlTable, read_toml, validate
from kernelwright.project.flags import options
from kernelwright.project.model import absolute
from kernelwright.project.reader import ReadRequest
from kernelwright.project.script_run import ScriptRun

# The settings by which an override could change what is built, or where that goes.
_OVERRIDDEN = re.compile(
    r"cmake\.(args|build-type|source-dir|toolchain-file|define)|wheel\.(install-dir|packages)|env\..*"
)


class _CMakeTable(TomlTable, frozen=True):
    args: Texts = ()
    build_type: Text = ""
    source_dir: Text = ""
    toolchain_file: Text = ""
    define: dict[str, Any] | None = None


class _WheelTable(TomlTable, frozen=True):
    install_dir: Text = ""


class _ScikitBuildTable(TomlTable, frozen=True):
    cmake: _CMakeTable = _CMakeTable()
    wheel: _WheelTable = _WheelTable()
    env: dict[str, Any] | None = None


class _ProjectTable(TomlTable, frozen=True):
    name: Text = ""
    version: Text = "0.0.0"


@dataclass(frozen=True)
class CMakeCaller:
    """What calls CMake: a setup.py, scikit-build-core, or the user."""

    call: CMakeCall
    name: str = ""
    # The folder of the wheel into which CMake's `install` writes.
    install_dir: str = ""
    # The extensions that a setup.py declares.
    declared: Sequence[Mapping[str, Any]] = field(default=())
    # The folder of each Python package that is not in the usual place, as in setuptools.
    package_dir: Mapping[str, str] = field(default_factory=dict)


def find_caller(request: ReadRequest, setup: ScriptRun | None) -> CMakeCaller | None:
    """None if the project has no CMakeLists.txt. `setup` is the run of its setup.py."""
    root = request.root
    caller = _from_setup(root, setup) or _from_scikit_build(request) or CMakeCaller(CMakeCall(root))
    if not os.path.isfile(caller.call.source / "CMakeLists.txt"):  # noqa: PTH113 (never raises)
        return None
    arguments = (
        *_parse(caller.call.arguments, root)[0],
        *_parse(_words_of("CMAKE_ARGS"), root)[0],
        *own_arguments(request),
    )
    return replace(caller, call=replace(caller.call, arguments=arguments))


def own_arguments(request: ReadRequest) -> Iterator[str]:
    """Those of the `cmake-args` setting. They are written for us, so none may go unused."""
    for word in _joined(request.listed("cmake-args")):
        if not re.match(r"-D.+=|-[UC].", word):
            raise UsageError(
                f"tool.kernelwright.cmake-args: '{word}' is not -DNAME=VALUE, -UNAME or -CFILE."
            )
        yield from _parse([word], request.root)[0]


def _from_setup(root: Path, setup: ScriptRun | None) -> CMakeCaller | None:
    declared = setup.declared if setup else ()
    recorded = next((each for each in declared if each["kind"] == "cmake"), None)
    if recorded is None:
        return None
    arguments, source = _parse(recorded["arguments"], Path(recorded["cwd"]))
    extensions = [each for each in declared if each["kind"] == "other"]
    call = CMakeCall(source or root, arguments, tuple(recorded.get("env", {}).items()))
    return CMakeCaller(call, "setup.py", recorded.get("install_dir", ""), extensions)


def _from_scikit_build(request: ReadRequest) -> CMakeCaller | None:
    root, path = request.root, request.root / "pyproject.toml"
    document = read_toml(path) if os.path.isfile(path) else {}  # noqa: PTH113 (never raises)
    table = document.get("tool", {}).get("scikit-build")
    if table is None and "scikit_build_core" not in str(document.get("build-system")):
        return None
    project = validate(document.get("project", {}), _ProjectTable, path, "project")
    validate({} if table is None else table, _ScikitBuildTable, path, "tool.scikit-build")
    if _has_overrides(table or {}):
        table = request.scikit_build_settings()
    cmake, wheel, env = ((table or {}).get(key, {}) for key in ("cmake", "wheel", "env"))
    for key in ("build-type", "source-dir", "toolchain-file"):
        if value := os.environ.get(f"SKBUILD_CMAKE_{key.upper().replace('-', '_')}"):
            cmake = {**cmake, key: value}
    name, version = project.name or root.name, project.version
    variables = {
        "SKBUILD": "2",
        "SKBUILD_STATE": "wheel",
        "SKBUILD_PROJECT_NAME": re.sub(r"[-.]", "_", name),
        "SKBUILD_PROJECT_VERSION": ".".join(re.findall(r"\d+", re.split("[a-z]", version)[0])[:4]),
        "SKBUILD_PROJECT_VERSION_FULL": version,
        "CMAKE_BUILD_TYPE": cmake.get("build-type", "Release"),
        "CMAKE_TOOLCHAIN_FILE": cmake.get("toolchain-file") and root / cmake["toolchain-file"],
        **cmake.get("define", {}),
    }
    arguments = (
        *_definitions(variables),
        *(_list_in("SKBUILD_CMAKE_ARGS") or cmake.get("args", ())),
        *(f"-D{each}" for each in _list_in("SKBUILD_CMAKE_DEFINE")),
    )
    call = CMakeCall(
        absolute(root, cmake.get("source-dir", ".")), arguments, tuple(_variables(env))
    )
    packages = _packages(wheel.get("packages"), variables["SKBUILD_PROJECT_NAME"], root)
    return CMakeCaller(
        call, "scikit-build-core", wheel.get("install-dir", ""), package_dir=packages
    )


def _has_overrides(table: Mapping[str, Any]) -> bool:
    overrides = table.get("overrides")
    names = (
        f"{section}.{key}"
        for override in (overrides if isinstance(overrides, list) else ())
        if isinstance(override, dict)
        for section, keys in override.items()
        if isinstance(keys, dict)
        for key in keys
    )
    return any(map(_OVERRIDDEN.fullmatch, names))


def _variables(env: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Those of scikit-build-core's `env` table. One that is set already stays, unless it is forced."""
    for name, given in env.items():
        is_forced = isinstance(given, dict) and given.get("force")
        if (value := _value(given)) is not None and (is_forced or name not in os.environ):
            yield name, str(value)


def _value(given: Any) -> Any:
    """A setting may be a table that names an environment variable, and a default."""
    if isinstance(given, dict):
        return os.environ.get(str(given.get("env")), given.get("default"))
    return given


def _packages(given: object, name: str, root: Path) -> dict[str, str]:
    """The folders that scikit-build-core copies into the wheel, by their names there."""
    if isinstance(given, dict):
        return {key.replace("/", "."): str(folder) for key, folder in given.items()}
    if isinstance(given, list):
        return {Path(str(folder)).name: str(folder) for folder in given}
    usual = (root / top / name for top in ("src", "python"))
    return next(({name: str(each)} for each in usual if (each / "__init__.py").is_file()), {})


def _definitions(variables: Mapping[str, Any]) -> Iterator[str]:
    for name, given in variables.items():
        value = _value(given)
        if isinstance(value, bool):
            value = "TRUE" if value else "FALSE"
        if value is not None:
            yield f"-D{name}={';'.join(map(str, value)) if isinstance(value, list) else value}"


def _parse(words: Iterable[str], folder: Path) -> tuple[tuple[str, ...], Path | None]:
    """The options that set variables, and the source folder. The generator and the rest are ours."""
    kept, source = [], None
    for joined in _joined(words):
        option, value = joined[:2], joined[2:]
        if joined.startswith("--toolchain="):
            kept.append(f"-DCMAKE_TOOLCHAIN_FILE={joined.partition('=')[2]}")
        elif option in ("-D", "-U") or joined.startswith("--preset="):
            kept.append(joined)
        elif option == "-C":
            kept.append(f"-C{absolute(folder, value)}")
        elif option == "-S" or not joined.startswith("-"):
            named = absolute(folder, value if option == "-S" else joined)
            source = named if os.path.isfile(named / "CMakeLists.txt") else source  # noqa: PTH113
    return tuple(kept), source


def _joined(words: Iterable[str]) -> Iterator[str]:
    """Each option with its value, as one word."""
    for option in options(words, "-[DUCSBGTA]|--toolchain|--preset"):
        yield ("=" if option[0].startswith("--") else "").join(option)


def _words_of(variable: str) -> list[str]:
    try:
        return shlex.split(os.environ.get(variable, ""))
    except ValueError as error:
        raise UsageError(f"{variable} cannot be split into words: {error}.") from None


def _list_in(variable: str) -> list[str]:
    return [item for item in os.environ.get(variable, "").split(";") if item]
