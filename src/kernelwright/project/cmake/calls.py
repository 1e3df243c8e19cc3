"""The folder and the variables with which a project's own build would configure CMake."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from kernelwright.config import read_toml, validate
from kernelwright.errors import UsageError
from kernelwright.project.model import CMakeCall, Request, ScriptRun, absolute

_SCIKIT_BUILD = {
    "cmake": {"args": [str], "build-type": str, "source-dir": str, "define": {}},
    "wheel": {"install-dir": str},
}
_SCHEMA = {"project": {"name": str, "version": str}, "tool": {"scikit-build": _SCIKIT_BUILD}}
_TAKES_A_VALUE = ("-D", "-U", "-C", "-S", "-B", "-G", "-T", "-A")


@dataclass(frozen=True)
class Driver:
    """What calls CMake: a setup.py, scikit-build-core, or the user."""

    call: CMakeCall
    name: str = ""
    # The folder of the wheel into which CMake's `install` writes.
    install_dir: str = ""
    # The extensions that a setup.py declares.
    declared: Sequence[Mapping[str, Any]] = field(default=())
    # The folder of each Python package that is not in the usual place, as in setuptools.
    package_dir: Mapping[str, str] = field(default_factory=dict)


def find_driver(request: Request, setup: ScriptRun | None) -> Driver | None:
    """None if the project has no CMakeLists.txt. `setup` is the run of its setup.py."""
    root = request.root
    driver = _from_setup(root, setup) or _from_scikit_build(root) or Driver(CMakeCall(root))
    if not os.path.isfile(driver.call.source / "CMakeLists.txt"):  # noqa: PTH113 (never raises)
        return None
    arguments = (
        *_parse(driver.call.arguments, root)[0],
        *_parse(_words_of("CMAKE_ARGS"), root)[0],
        *own_arguments(request),
    )
    return replace(driver, call=CMakeCall(driver.call.source, arguments))


def own_arguments(request: Request) -> Iterator[str]:
    """Those of the `cmake-args` setting. They are written for us, so none may go unused."""
    for word in _joined(request.listed("cmake-args")):
        if not re.match(r"-D.+=|-[UC].", word):
            raise UsageError(
                f"tool.kernelwright.cmake-args: '{word}' is not -DNAME=VALUE, -UNAME or -CFILE."
            )
        yield from _parse([word], request.root)[0]


def _from_setup(root: Path, setup: ScriptRun | None) -> Driver | None:
    declared = setup.declared if setup else ()
    recorded = next((each for each in declared if each["kind"] == "cmake"), None)
    if recorded is None:
        return None
    arguments, source = _parse(recorded["arguments"], Path(recorded["cwd"]))
    extensions = [each for each in declared if each["kind"] == "other"]
    call = CMakeCall(source or root, arguments)
    return Driver(call, "setup.py", recorded.get("install_dir", ""), extensions)


def _from_scikit_build(root: Path) -> Driver | None:
    path = root / "pyproject.toml"
    document = read_toml(path) if os.path.isfile(path) else {}  # noqa: PTH113 (never raises)
    table = document.get("tool", {}).get("scikit-build")
    if table is None and "scikit_build_core" not in str(document.get("build-system")):
        return None
    validate(document, _SCHEMA, "", path, closed=False)
    cmake, wheel = ((table or {}).get(key, {}) for key in ("cmake", "wheel"))
    project = document.get("project", {})
    version = project.get("version", "0.0.0")
    variables = {
        "SKBUILD": "2",
        "SKBUILD_STATE": "wheel",
        "SKBUILD_PROJECT_NAME": re.sub(r"[-.]", "_", project.get("name", root.name)),
        "SKBUILD_PROJECT_VERSION": ".".join(re.findall(r"\d+", re.split("[a-z]", version)[0])[:4]),
        "SKBUILD_PROJECT_VERSION_FULL": version,
        "CMAKE_BUILD_TYPE": cmake.get("build-type", "Release"),
        **cmake.get("define", {}),
    }
    arguments = (
        *_definitions(variables),
        *(_list_in("SKBUILD_CMAKE_ARGS") or cmake.get("args", ())),
        *(f"-D{each}" for each in _list_in("SKBUILD_CMAKE_DEFINE")),
    )
    call = CMakeCall(absolute(root, cmake.get("source-dir", ".")), arguments)
    packages = _packages(wheel.get("packages"), variables["SKBUILD_PROJECT_NAME"], root)
    return Driver(call, "scikit-build-core", wheel.get("install-dir", ""), package_dir=packages)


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
        value = given
        if isinstance(given, dict):
            value = os.environ.get(str(given.get("env")), given.get("default"))
        if isinstance(value, bool):
            value = "TRUE" if value else "FALSE"
        if value is not None:
            yield f"-D{name}={';'.join(map(str, value)) if isinstance(value, list) else value}"


def _parse(words: Iterable[str], folder: Path) -> tuple[tuple[str, ...], Path | None]:
    """The options that set variables, and the source folder. The generator and the rest are ours."""
    kept, source = [], None
    for joined in _joined(words):
        option, value = joined[:2], joined[2:]
        if option in ("-D", "-U"):
            kept.append(joined)
        elif option == "-C":
            kept.append(f"-C{absolute(folder, value)}")
        elif option == "-S" or not joined.startswith("-"):
            named = absolute(folder, value if option == "-S" else joined)
            source = named if os.path.isfile(named / "CMakeLists.txt") else source  # noqa: PTH113
    return tuple(kept), source


def _joined(words: Iterable[str]) -> Iterator[str]:
    """Each option with its value, as one word."""
    pending = iter(words)
    for word in pending:
        yield word + next(pending, "") if word in _TAKES_A_VALUE else word


def _words_of(variable: str) -> list[str]:
    try:
        return shlex.split(os.environ.get(variable, ""))
    except ValueError as error:
        raise UsageError(f"{variable} cannot be split into words: {error}.") from None


def _list_in(variable: str) -> list[str]:
    return [item for item in os.environ.get(variable, "").split(";") if item]
