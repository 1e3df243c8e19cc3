"""Empties CMake's build folder of all but its downloads, and reads the code that is generated there."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from kernelwright import process
from kernelwright.files import read_if_present, read_record, read_text, remove, write_record
from kernelwright.project.model import SOURCE_SUFFIXES, absolute

# The modules that download. A trace of them shows their folders, wherever a project puts those.
_DOWNLOADERS = ("FetchContent.cmake", "ExternalProject.cmake")
_FOLDER = re.compile(
    r'\b(?:(?:_EP_)?(?:SOURCE|SUBBUILD|DOWNLOAD|STAMP|TMP)|_EP_BINARY)_DIR(?:;| +")([^;"]+)'
)
# As a sub-build names them, and as CMake does since its policy CMP0168.
_STAMPS = ("*-populate-prefix/src/*-stamp/*-populate-download", "download.stamp")
_CODE = (*SOURCE_SUFFIXES, ".h", ".hh", ".hpp", ".hxx", ".cuh", ".inc", ".inl")
# Where CMake writes the programs by which it recognises a compiler.
_CMAKES_OWN = re.compile(r"CompilerId\w+")


def trace_options(build: Path) -> list[str]:
    options = ["--trace-expand", "--trace-format=json-v1", f"--trace-redirect={_trace(build)}"]
    return [*options, *(f"--trace-source={name}" for name in _DOWNLOADERS)]


def clear(build: Path, limit: float) -> None:
    """A cached default, or a header that is no longer generated, must not outlive its cause."""
    downloads = _downloads(build)
    above = {parent for folder in downloads for parent in folder.parents}
    pending = [build]
    while pending:
        for entry in pending.pop().glob("*"):
            if entry in downloads:
                continue
            if entry in above and not entry.is_symlink():
                pending.append(entry)
            else:
                remove(entry)
    # A link may lead to a checkout of the user's.
    for folder in (each for each in downloads if build.resolve() in each.resolve().parents):
        _undo_patch(folder, limit)


def _undo_patch(folder: Path, limit: float) -> None:
    """A PATCH_COMMAND must meet the files as they came: it may have changed, or work only once."""
    if (folder / ".git").is_dir():
        env = dict.fromkeys(("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"))
        git = ["git", "--git-dir=.git", "--work-tree=."]
        for words in (["reset", "--hard", "--recurse-submodules"], ["clean", "-fdx"]):
            process.run([*git, *words], limit=limit, cwd=folder, env=env)
    # Without its stamps FetchContent unpacks and patches again, but does not clone again.
    is_patched = "PATCH_COMMAND" in read_if_present(folder / "CMakeLists.txt") or any(
        re.search("^command=.", read_text(file), re.MULTILINE)
        for file in folder.glob("*-patch-info.txt")
    )
    for pattern in _STAMPS if is_patched else ():
        for stamp in folder.glob(pattern):
            remove(stamp)


def generated_code(build: Path) -> dict[Path, str]:
    """The text of each source and header, since another task may clear the folder during a build."""
    downloads = _downloads(build)
    found: dict[Path, str] = {}
    for name, inner, files in os.walk(build):
        folder = Path(name)
        inner[:] = (n for n in inner if folder / n not in downloads and not _CMAKES_OWN.match(n))
        paths = (folder / file for file in files if file.endswith(_CODE))
        found |= {path: read_text(path) for path in paths if not path.is_symlink()}
    return dict(sorted(found.items()))


def _trace(build: Path) -> Path:
    return build.with_name("downloads.trace")


def _downloads(build: Path) -> Collection[Path]:
    """Those of every run so far: the last may have failed before it came to them."""
    record = build.with_name("downloads.json")
    inside = (path.relative_to(build) for path in _traced(build) if build in path.parents)
    names = sorted({*(read_record(record) or ()), *map(str, inside)})
    write_record(record, names)
    return {build / name for name in names}


def _traced(build: Path) -> Iterator[Path]:
    for line in read_if_present(_trace(build)).split("\n"):
        # An interrupted run leaves half a line.
        with suppress(ValueError):
            words = json.loads(line).get("args", ())
            yield from (absolute(Path("/"), name) for name in _FOLDER.findall(";".join(words)))
