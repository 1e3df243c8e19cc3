"""Which of a project's files its sources can reach through `#include`."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from kernelwright.files import decode_source
from kernelwright.project.model import Extension, absolute

HEADER_SUFFIXES = (".h", ".hh", ".hpp", ".hxx", ".cuh", ".inl", ".inc", ".ipp", ".tcc", ".def")
_INCLUDE = re.compile(
    r"(?:^[ \t]*(?:/\*.*?\*/[ \t]*)?#[ \t]*include(?:_next)?|__has_include\s*\()"
    r"(?:\s|\\\n|/\*.*?\*/)*"
    r"(?:\"([^\"\n]+)\"|<([^>\n]+)>|(\w))",
    re.MULTILINE,
)
_MACRO_VALUE = re.compile(r'(?:#\s*define\s+\w+\s+|-D\w+=)["<]([^/">\n][^">\n]*)[">]')
_FOLDER_FLAGS = ("-I", "-isystem", "-iquote", "-idirafter")
_SYSTEM_ROOTS = ("/usr/include", "/usr/local/include", "/usr/local/cuda", "/opt/rocm")


@dataclass(frozen=True)
class Scan:
    texts: Mapping[Path, str]
    # For each file, the project's files that it names, inside any `#if` too.
    includes: Mapping[Path, tuple[Path, ...]]
    folders: tuple[Path, ...]

    def reach(self, source: Path) -> set[Path]:
        seen, pending = {source}, [source]
        while pending:
            fresh = set(self.includes.get(pending.pop(), ())) - seen
            seen |= fresh
            pending += fresh
        return seen


def map_paths(flags: Iterable[str], change: Callable[[str, str], str]) -> list[str]:
    """The flags, with `change(flag, path)` applied to each path of an include flag."""
    changed, words = [], iter(flags)
    for word in words:
        joined = next((flag for flag in _FOLDER_FLAGS if word.startswith(flag)), None)
        if word in (*_FOLDER_FLAGS, "-include"):
            changed += [word, change(word, next(words, "."))]
        else:
            changed.append(joined + change(joined, word[len(joined) :]) if joined else word)
    return changed


def scan(extension: Extension, foreign: Sequence[Path] = ()) -> Scan:
    """Read the sources and what they reach. `foreign` folders hold torch and the toolchain."""
    named: list[tuple[str, Path]] = []

    def note(flag: str, name: str) -> str:
        named.append((flag, absolute(extension.root, name)))
        return name

    all_flags = dict.fromkeys(source.flags for source in extension.sources)
    for flags in all_flags:
        map_paths(flags, note)
    others = (*_SYSTEM_ROOTS, *(f"{folder}/" for folder in foreign))
    candidates = (*extension.includes, *(path for flag, path in named if flag != "-include"))
    folders = tuple(f for f in dict.fromkeys(candidates) if not f"{f}/".startswith(others))
    forced = [
        found
        for flag, path in named
        if flag == "-include"
        for found in locate(extension.label(path), (extension.root, *folders), extension)
    ]
    texts: dict[Path, str] = {}
    includes: dict[Path, tuple[Path, ...]] = {}
    sources = {source.path for source in extension.sources}
    pending = list(sources)
    headers_under = cache(lambda folder: list(_headers_under(folder)))
    macro_values = set(_MACRO_VALUE.findall("\n".join(f for each in all_flags for f in each)))
    computing: list[Path] = []
    while pending:
        path = pending.pop()
        if path not in texts:
            texts[path] = extension.generated.get(path) or decode_source(path.read_bytes())
            directives = set(_INCLUDE.findall(texts[path]))
            named_here = _named_by(path, directives, folders, extension)
            includes[path] = (*named_here, *(forced if path in sources else ()))
            pending += includes[path]
            macro_values.update(_MACRO_VALUE.findall(texts[path]))
            if any(computed for *_, computed in directives):
                computing.append(path)
        if pending:
            continue
        # `#include MACRO` could mean any header within reach, or any file that a macro names.
        for path in computing:
            search_path = (path.parent, *folders)
            possible = {header for folder in search_path for header in headers_under(folder)}
            possible.update(
                f for name in macro_values for f in locate(name, search_path, extension)
            )
            includes[path] = tuple(possible.union(includes[path]))
            pending += possible - texts.keys()
    return Scan(texts, includes, folders)


def locate(name: str, folders: Iterable[Path], extension: Extension) -> Iterator[Path]:
    for folder in folders:
        path = absolute(folder, name)
        if path in extension.generated or os.path.isfile(path):  # noqa: PTH113 (never raises)
            yield path
        elif os.path.isfile(folder / name):  # noqa: PTH113
            # A `..` that leads out of a linked folder.
            yield folder / name


def _named_by(
    path: Path,
    directives: Iterable[tuple[str, str, str]],
    folders: Sequence[Path],
    extension: Extension,
) -> Iterator[Path]:
    for quoted, angled, computed in directives:
        if not computed and not (quoted or angled).startswith("/"):
            search_path = (path.parent, *folders) if quoted else folders
            yield from locate(quoted or angled, search_path, extension)


def _headers_under(top: Path) -> Iterator[Path]:
    for folder, inner, names in os.walk(top):
        inner[:] = [n for n in inner if n[0] != "." and n not in ("build", "site-packages")]
        headers = (Path(folder, name) for name in names if name.endswith(HEADER_SUFFIXES))
        yield from (header for header in headers if header.is_file())
