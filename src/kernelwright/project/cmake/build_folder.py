"""Empties CMake's build folder of all but its downloads, and reads the code that is generated there."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from kernelwright.base.cache import read_record, write_record
from kernelwright.base.files import remove, write_if_changed
from kernelwright.base.text import read_if_present, read_text
from kernelwright.project.cmake import dependencies
from kernelwright.project.model import SOURCE_SUFFIXES, absolute

# The modules that download. A trace of them shows their folders, wherever a project puts those.
_DOWNLOADERS = ("FetchContent.cmake", "ExternalProject.cmake")
_FOLDER = re.compile(
    r'\b(?:(?:_EP_)?(?:SOURCE|SUBBUILD|DOWNLOAD|STAMP|TMP)|_EP_BINARY)_DIR(?:;| +")([^;"]+)'
)
_CODE = (*SOURCE_SUFFIXES, ".h", ".hh", ".hpp", ".hxx", ".cuh", ".inc", ".inl")
# Where CMake writes the programs by which it recognises a compiler.
_CMAKES_OWN = re.compile(r"CompilerId\w+")


def trace_options(build: Path) -> list[str]:
    options = ["--trace-expand", "--trace-format=json-v1", f"--trace-redirect={_trace(build)}"]
    return [*options, *(f"--trace-source={name}" for name in _DOWNLOADERS)]


def clear(build: Path, copy: Path | None, cmake: str, limit: float) -> None:
    """A cached default, or a header that is no longer generated, must not outlive its cause.

    A dependency outside the folder may hold the user's work, so no step of it is repeated while it
    is there. One in `copy`, a pushed commit's, has just been cleaned away.
    """
    downloads, external_sources = _downloads(build)
    log = build / ".ninja_log"
    _keep_download_steps(log, downloads)
    above = {parent for folder in downloads for parent in folder.parents}
    folders = [build]
    for folder in folders:
        for entry in set(folder.glob("*")) - {*downloads, log}:
            if entry in above and not entry.is_symlink():
                folders.append(entry)
            else:
                remove(entry)
    for dependency in dependencies.found_in(downloads, external_sources):
        # A link may lead to a checkout of the user's.
        source = dependency.source.resolve()
        if build.resolve() in source.parents:
            dependencies.restore(dependency, cmake, limit)
        elif not any(source.glob("*")) or (copy and copy.resolve() in source.parents):
            dependencies.download_again(dependency)


def _keep_download_steps(log: Path, downloads: Collection[Path]) -> None:
    """Ninja repeats each step that its log lacks, and a repeated download empties its folder.

    An ExternalProject is still configured, built and installed again: what that made may be gone.
    """
    header, *lines = read_if_present(log).splitlines(keepends=True) or [""]

    def is_kept(line: str) -> bool:
        outputs = (log.parent / name for name in line.split("\t")[3:4])
        return any(p.parent in downloads and not p.name.endswith("-configure") for p in outputs)

    if header:
        write_if_changed(log, "".join([header, *filter(is_kept, lines)]))


def generated_code(build: Path) -> dict[Path, str]:
    """The text of each source and header, since another task may clear the folder during a build."""
    downloads, _ = _downloads(build)
    found: dict[Path, str] = {}
    for name, inner, files in os.walk(build):
        folder = Path(name)
        inner[:] = (n for n in inner if folder / n not in downloads and not _CMAKES_OWN.match(n))
        paths = (folder / file for file in files if file.endswith(_CODE))
        found |= {path: read_text(path) for path in paths if not path.is_symlink()}
    return dict(sorted(found.items()))


def _trace(build: Path) -> Path:
    return build.with_name("downloads.trace")


def _downloads(build: Path) -> tuple[Collection[Path], dict[str, str]]:
    """The folders of the downloads, and the source folder of each ExternalProject by its name.

    The former are those of every run so far: the last may have failed before it came to them.
    """
    record = build.with_name("downloads.json")
    names, external_sources = set(read_record(record) or ()), {}
    for line in read_if_present(_trace(build)).split("\n"):
        # An interrupted run leaves half a line.
        with suppress(ValueError):
            words = json.loads(line).get("args", [])
            paths = (absolute(Path("/"), name) for name in _FOLDER.findall(";".join(words)))
            names.update(str(path.relative_to(build)) for path in paths if build in path.parents)
            match words:
                case ["TARGET", name, "PROPERTY", "_EP_SOURCE_DIR", folder]:
                    external_sources[name] = folder
    write_record(record, sorted(names))
    return {build / name for name in names}, external_sources
