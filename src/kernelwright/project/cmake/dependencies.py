"""Finds what FetchContent and ExternalProject have brought, and has them repeat their steps."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from kernelwright.base import process
from kernelwright.base.files import remove
from kernelwright.base.text import read_if_present, read_text

# CMake describes each download in a file such as NAME-urlinfo.txt or NAME-gitinfo.txt.
_INFO = re.compile(r"(.+)-([a-z_]+)info\.txt")
_SOURCE = re.compile(r'^source_dir=(.+)|^ *SOURCE_DIR +"(.+)"', re.MULTILINE)
_REMOTE_URL = re.compile(r"\b(?!file:)[a-z]+://")


@dataclass(frozen=True)
class Dependency:
    name: str
    # The folder with a file for each step that is done.
    stamps: Path
    source: Path
    is_url: bool
    # Whether it is an archive that came from a server, and was unpacked.
    is_remote_archive: bool


def found_in(folders: Iterable[Path], sources: Mapping[str, str]) -> Iterator[Dependency]:
    """`sources` has the folder of each ExternalProject, by name."""
    for folder in folders:
        for stamps in (folder, *folder.glob("*-populate-prefix/src/*-stamp")):
            for name, (method, info) in _descriptions(stamps).items():
                text, is_url = read_text(info), method == "url"
                # Before CMake 3.23 the description lacks the folder. A sub-build's list has it.
                lists = read_if_present(folder / "CMakeLists.txt") if stamps != folder else ""
                named = _SOURCE.search(text + lists)
                if source := (named[1] or named[2]) if named else sources.get(name):
                    is_remote = is_url and bool(_REMOTE_URL.search(text))
                    is_archive = is_remote and not re.search(r"no_extract=\S", text)
                    yield Dependency(name, stamps, Path(source), is_url, is_archive)


def _descriptions(stamps: Path) -> dict[str, tuple[str, Path]]:
    """The method of each download, and its file. Those of earlier methods are removed."""
    found: dict[str, tuple[str, Path]] = {}
    for info in sorted(stamps.glob("*info.txt"), key=lambda path: path.lstat().st_mtime_ns):
        if named := _INFO.fullmatch(info.name):
            if named[1] in found:
                remove(found[named[1]][1])
            found[named[1]] = named[2], info
    return found


def restore(dependency: Dependency, cmake: str, limit: float) -> None:
    """Restore the files as they were downloaded: a patch may have changed, or work only once."""
    if _reset(dependency, cmake, limit):
        _forget(dependency, "patch", "patch_disconnected")
    else:
        remove(dependency.source)
        download_again(dependency)


def download_again(dependency: Dependency) -> None:
    _forget(dependency, "mkdir", "download", "gitclone-lastrun.txt", "hgclone-lastrun.txt")


def _reset(dependency: Dependency, cmake: str, limit: float) -> bool:
    """Whether the files can be restored from the saved archive or git objects."""
    source, stamps = dependency.source, dependency.stamps
    if dependency.is_remote_archive:
        # Since its policy CMP0168, CMake keeps the scripts apart from the stamps.
        folders = (stamps, stamps.parent.with_name("fc-tmp") / stamps.name)
        scripts = (folder / f"extract-{dependency.name}.cmake" for folder in folders)
        script = next(filter(Path.exists, scripts), None)
        return bool(script and process.run([cmake, "-P", script], limit=limit, cwd=stamps).ok)
    if dependency.is_url or not (source / ".git").is_dir():
        return False
    env = dict.fromkeys(("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"))
    git = ["git", "--git-dir=.git", "--work-tree=."]
    steps = (["reset", "--hard", "--recurse-submodules"], ["clean", "-fdx"])
    return all(process.run([*git, *step], limit=limit, cwd=source, env=env).ok for step in steps)


def _forget(dependency: Dependency, *steps: str) -> None:
    for step in steps:
        # As a build names its stamp, and as CMake does since its policy CMP0168.
        remove(dependency.stamps / f"{dependency.name}-{step}")
        remove(dependency.stamps / f"{step}.stamp")
