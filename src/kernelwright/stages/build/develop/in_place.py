"""Puts a library where the project's package imports it, in the place of the one that was there."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

from kernelwright.base.cache import cache_of, read_record, write_record
from kernelwright.base.checks import Code, Finding
from kernelwright.base.errors import Failure
from kernelwright.base.files import write_atomically
from kernelwright.base.stamps import digest
from kernelwright.base.text import read_if_present
from kernelwright.base.user_paths import may_replace
from kernelwright.binary import elf
from kernelwright.building.ops_module import (
    HEADING,
    is_module,
    is_unedited,
    ops_module,
    package_of,
    same_code,
)
from kernelwright.project.model import Extension

# Ends each library that was installed, to tell it from a file of the user's. Loaders ignore it.
_MARK = b"\0Installed by kernelwright.\0"


@dataclass(frozen=True)
class Destination:
    library: Path
    # Whether any shared library at that path is an earlier build of this extension.
    holds_builds: bool
    # The text for the `_ops.py` beside it, if that has to be written.
    loader: str = ""


def install(extension: Extension, built: Path, suffix: str) -> list[Path]:
    """Return the files that were written, the library first. `suffix` is that of Python's modules.

    Fails, with nothing changed, if an older library would stay in use or a user's file be lost.
    """
    destination = _destination(extension, built, suffix)
    if destination is None:
        return []
    library = destination.library
    if not may_replace(library, lambda _: _is_earlier_build(destination, built)):
        raise _in_the_way(extension, library, "is where the library belongs")
    _refuse_if_hidden(extension, library, suffix)
    # A running process keeps the old file, which must not change under it.
    write_atomically(library, built.read_bytes() + _MARK)
    library.chmod(built.stat().st_mode)
    if not destination.loader:
        return [library]
    write_atomically(library.with_name("_ops.py"), destination.loader)
    return [library, library.with_name("_ops.py")]


def remove_earlier(extension: Extension, current: Path | None) -> list[Path]:
    """Remove each library but `current` that was installed for the extension, and return them."""
    # The record knows a place that the project no longer names. It may be gone, as in a copy.
    record = cache_of("facts") / f"installed-{digest(extension.root, extension.name)}.json"
    places = [
        extension.root.joinpath(*extension.name.split(".")),
        package_of(extension).folder / (extension.module or extension.name),
        *(Path(place) for place in (read_record(record), current) if place),
    ]
    found = {path for place in places for path in place.parent.glob(f"{_stem(place)}.*")}
    removed = []
    for path in sorted(found):
        is_library = path.suffix == ".so" and path.is_file() and not path.is_symlink()
        if is_library and _has_mark(path) and not (current and path.samefile(current)):
            path.unlink()
            removed.append(path)
    with suppress(OSError):
        write_record(record, current and str(current))
    return removed


def _destination(extension: Extension, built: Path, suffix: str) -> Destination | None:
    name = extension.module or extension.name
    if extension.placement:
        return Destination(extension.placement.path, holds_builds=True)
    if (package_of(extension).folder / "__init__.py").is_file():
        return _in_package(extension, built)
    # A call of `load` builds its own, and would not import this one.
    if extension.is_imported is not True and is_module(built, name):
        return Destination(extension.root / f"{name}{suffix}", holds_builds=False)
    return None


def _in_package(extension: Extension, built: Path) -> Destination | None:
    """None if the package's own `_ops.py` finds the library somewhere else."""
    name, package = extension.module or extension.name, package_of(extension).folder
    library, loader = package / built.name, package / "_ops.py"
    text, wanted = read_if_present(loader), ops_module(name, built)
    was_ours, words = HEADING in text, set(re.findall(r"\w+", text))
    if not text or (is_unedited(text) and not same_code(text, wanted)):
        return Destination(library, was_ours, wanted)
    loaded = [path for path in sorted(package.glob("*.so")) if _stem(path) in words]
    if name not in words and (loaded or was_ours):
        old = loaded[0].name if loaded else "another library"
        cause = f"{extension.label(loader)} loads {old}, and not {library.name}."
        fix = f"Make it load {library.name}, or delete it to have it written again."
        raise Failure(Finding(Code.FILE_SYSTEM, cause, fix, extension.label(loader)))
    is_beside = was_ours or name in map(_stem, package.glob("*.so"))
    return Destination(library, was_ours) if is_beside else None


def _is_earlier_build(destination: Destination, built: Path) -> bool:
    path = destination.library
    try:
        defined = elf.read_library(path).defined
    except Failure:
        return False
    is_same_module = f"PyInit_{_stem(path)}" in defined
    return destination.holds_builds or is_same_module or _has_mark(path) or path.samefile(built)


def _refuse_if_hidden(extension: Extension, library: Path, suffix: str) -> None:
    """Fails for a file that Python would import first, unless `remove_earlier` takes it away."""
    for each in (suffix, *EXTENSION_SUFFIXES[1:]):
        path = library.with_name(_stem(library) + each)
        if path == library:
            return
        if path.is_file() and (path.is_symlink() or not _has_mark(path)):
            raise _in_the_way(extension, path, f"would be imported instead of {library.name}")


def _has_mark(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - len(_MARK), 0))
        return file.read() == _MARK


def _stem(library: Path) -> str:
    return library.name.partition(".")[0]


def _in_the_way(extension: Extension, path: Path, why: str) -> Failure:
    name = extension.label(path)
    cause = f"{name} {why}, and may be a file of yours. Nothing was installed."
    return Failure(Finding(Code.FILE_SYSTEM, cause, "Move it away, or delete it.", name))
