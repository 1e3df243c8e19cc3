"""Finds source files by name, folder or pattern."""

from __future__ import annotations

import os
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from kernelwright.base.checks import Code, Finding
from kernelwright.base.errors import UsageError
from kernelwright.base.files import OUTPUT_MARK
from kernelwright.knowledge.backends import Backend
from kernelwright.project.model import (
    SOURCE_SUFFIXES,
    Extension,
    Project,
    Source,
    absolute,
    identifier,
)

# A folder with one of these is a build's output or an environment.
_NOT_THE_PROJECTS = (OUTPUT_MARK, "pyvenv.cfg", "conda-meta", "CMakeCache.txt")
# For a search that only gives a hint: the project's folder may be a whole home folder.
MAX_SEARCHED_FOLDERS = 2000
# With any letter case, these look like a source's ending. torch does not take them for one.
_LOOKALIKES = (*SOURCE_SUFFIXES, ".c++", ".cp", ".cppm")


def project_of(
    origin: str, root: Path, paths: Iterable[Path], includes: tuple[Path, ...], backend: Backend
) -> Project:
    """A project of one extension, named after its folder. It warns of what it cannot compile."""
    reasons = {path: left_out(path, root) for path in paths}
    sources = (Source(path) for path, reason in reasons.items() if not reason)
    kept = tuple(source for source in sources if backend.is_gpu or not source.on_device)
    extension = Extension(identifier(root.name), root, kept, includes)
    return Project(origin, (extension,), warnings=tuple(filter(None, reasons.values())))


def left_out(path: Path, root: Path) -> Finding | None:
    """A finding for a source with an unsupported suffix, or for a folder, which was then not readable."""
    is_folder = os.path.isdir(path)  # noqa: PTH112 (never raises)
    if path.suffix in SOURCE_SUFFIXES and not is_folder:
        return None
    name = os.path.relpath(path, root)
    if is_folder:
        cause = f"The folder {name} may not be read, so any source in it was left out."
        return Finding(Code.PASSED_OVER, cause, "Correct its permissions.", name)
    if path.suffix.lower() in _LOOKALIKES:
        cause = f"{name} was left out, since only {', '.join(SOURCE_SUFFIXES)} files are compiled."
        return Finding(Code.PASSED_OVER, cause, "Rename it, if it is a source.", name)
    return None


def expand(root: Path, name: str) -> list[Path]:
    """What one item of the `sources` setting stands for."""
    path = absolute(root, name)
    if os.path.isdir(path):  # noqa: PTH112 (never raises)
        return sources_under([path])
    if not os.path.lexists(path) and re.search(r"[*?[]", name):
        # A pattern that matches nothing stays, to be reported as a missing source.
        return _matching(root, name) or [path]
    if path.suffix not in (*SOURCE_SUFFIXES, ".cuh") and os.path.lexists(path):
        kinds = ", ".join(SOURCE_SUFFIXES)
        raise UsageError(f"tool.kernelwright.sources: '{name}' is not compiled; list only {kinds}.")
    return [path]


def sources_under(folders: Sequence[Path]) -> list[Path]:
    """All that look like sources in the folders, and the folders that cannot be read.

    Links to folders are followed, unless that would repeat a file.
    """
    read = [folder.resolve() for folder in folders]
    paths: list[Path] = []
    pending = deque(folders)
    while pending:
        for path in sorted(_walk(pending.popleft()), key=lambda path: path.parts):
            if os.path.isdir(path) and path.is_symlink():  # noqa: PTH112
                real = path.resolve()
                if not any(real.is_relative_to(f) or f.is_relative_to(real) for f in read):
                    read.append(real)
                    pending.append(path)
            elif _is_candidate(path):
                paths.append(path)
    # An earlier run of torch's hipify leaves its translations beside the originals.
    return [path for path in paths if not is_hipify_output(path)] or paths


def _walk(top: Path) -> Iterator[Path]:
    """Possible sources, links, and folders that cannot be read."""
    pending = [top]
    while pending:
        folder = pending.pop()
        if not os.access(folder, os.R_OK | os.X_OK):
            yield folder.resolve() if folder.is_symlink() else folder
            continue
        for entry in os.scandir(folder):
            if entry.name[0] == ".":
                continue
            if entry.is_dir(follow_symlinks=False):
                if not entry.path.endswith("/build/kernelwright"):
                    pending.append(Path(entry.path))
            elif entry.is_symlink() or entry.name.lower().endswith(_LOOKALIKES):
                yield Path(entry.path)


def _matching(root: Path, name: str) -> list[Path]:
    top, pattern = Path("/") if name[0] == "/" else root, name.lstrip("/")
    pattern += "/*" if pattern.endswith("**") else ""
    above = pattern.rpartition("/")[0]
    try:
        files = [path for path in top.glob(pattern) if not os.path.isdir(path)]  # noqa: PTH112
        # A pattern silently skips a folder that it cannot read.
        tops = top.glob(above) if above else ()
        closed = [path for path in tops if path.is_dir() and not os.access(path, os.R_OK | os.X_OK)]
    except ValueError as error:
        raise UsageError(f"tool.kernelwright.sources: '{name}': {error}.") from None
    own = (path for path in sorted([*files, *closed]) if _is_own(path.relative_to(top)))
    return [absolute(top, path) for path in own if _is_candidate(path)]


def _is_candidate(path: Path) -> bool:
    """A link that leads nowhere is one too, so that it is reported as a missing source."""
    return path.suffix.lower() in _LOOKALIKES or os.path.isdir(path)  # noqa: PTH112


def _is_own(name: Path) -> bool:
    is_hidden = any(part[0] == "." and part != ".." for part in name.parts)
    return not is_hidden and "/build/kernelwright/" not in f"/{name}"


def is_hipify_output(path: Path) -> bool:
    if not os.path.isfile(path):  # noqa: PTH113
        return False
    with path.open("rb") as file:
        return b"automatically generated by hipify" in file.readline(200)


def own_folders(root: Path) -> Iterator[tuple[Path, list[str], list[str]]]:
    """Like `os.walk`, but shallowest first, and without hidden folders, builds and environments."""
    folders = [root]
    for folder in folders:
        _, inner, names = next(os.walk(folder), ("", [], []))
        if folder == root or {*inner, *names}.isdisjoint(_NOT_THE_PROJECTS):
            yield folder, inner, sorted(names)
            own = (n for n in sorted(inner) if n[0] != "." and n not in ("build", "site-packages"))
            folders += (folder / name for name in own if not os.path.islink(folder / name))  # noqa: PTH114


def own_files(root: Path) -> Iterator[Path]:
    return (folder / name for folder, _, names in own_folders(root) for name in names)
