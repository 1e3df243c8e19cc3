"""The sources and extensions that the patterns of --only stand for."""

from __future__ import annotations

import os
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePath

from kernelwright.base.errors import UsageError
from kernelwright.project.model import Extension, Project, Source

_MAX_NAMED = 10


def chosen_sources(extension: Extension, patterns: Sequence[str]) -> tuple[Source, ...]:
    """All of them if there is no pattern, or one names the extension."""
    if not patterns or any(_names_extension(pattern, extension) for pattern in patterns):
        return extension.sources
    return tuple(
        source
        for source in extension.sources
        if any(_names_source(pattern, source, extension) for pattern in patterns)
    )


def require_matches(patterns: Sequence[str], projects: Sequence[Project]) -> None:
    """A mistyped pattern must not pass by building nothing."""
    extensions = [each for project in projects for each in project.extensions]
    if patterns and not extensions:
        raise UsageError(
            "--only chooses among the sources of an extension, and this project has none. "
            "To choose tests, give test.run a --command."
        )
    for pattern in patterns:
        if not any(chosen_sources(each, [pattern]) for each in extensions):
            raise UsageError(f"--only: '{pattern}' matches nothing. {_hint(pattern, extensions)}")


def _names_extension(pattern: str, extension: Extension) -> bool:
    names = (extension.name, extension.module, extension.placement and extension.placement.name)
    # `*_cuda*` is meant for files, though an extension may have such a name too.
    is_for_files = any(_names_source(pattern, each, extension) for each in extension.sources)
    return pattern in names or (
        not is_for_files and any(fnmatchcase(n, pattern) for n in names if n)
    )


def _names_source(pattern: str, source: Source, extension: Extension) -> bool:
    """By its path, the end of that, or a folder that it is in. `.` and `..` start where you are."""
    starts_with_dots = pattern.split("/")[0] in (".", "..")
    is_from_here = starts_with_dots and Path.cwd().is_relative_to(extension.root)
    wanted = os.path.normpath(Path.cwd() / pattern if is_from_here else pattern)
    path = source.path if wanted.startswith("/") else PurePath(extension.label(source.path))
    endings = [path, *(PurePath(*path.parts[start:]) for start in range(1, len(path.parts)))]
    folders = {str(folder) for ending in endings for folder in ending.parents}
    names = list(map(str, endings))
    return wanted in {*names, *folders} or any(fnmatchcase(name, wanted) for name in names)


def _hint(pattern: str, extensions: Sequence[Extension]) -> str:
    import difflib

    labels = (each.label(source.path) for each in extensions for source in each.sources)
    names = list(dict.fromkeys([*(each.name for each in extensions), *labels]))
    close = difflib.get_close_matches(pattern, names, _MAX_NAMED, cutoff=0.0)
    more = f" and {len(names) - len(close)} more" if len(names) > len(close) else ""
    return f"The project has {', '.join(close)}{more}."
