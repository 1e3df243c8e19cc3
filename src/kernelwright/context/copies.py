"""Some loaders copy their sources to a cache folder, and call `load` on the copies.

The copies are what is compiled, as in the real build. Findings and edits belong to the originals.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from kernelwright.base.text import read_text
from kernelwright.builder.mirror import includes
from kernelwright.project.model import Extension
from kernelwright.project.sources import own_files


def with_copies(extension: Extension) -> Extension:
    """The extension of a `load`, with the original of each file that is a copy of the project's."""
    root, build_directory = extension.root, extension.hipify and extension.hipify.tree

    def may_be_a_copy(path: Path) -> bool:
        if not path.is_relative_to(root) or (build_directory in path.parents):
            return True
        return any(name[0] == "." or name == "build" for name in path.relative_to(root).parts[:-1])

    sources = [source.path for source in extension.sources]
    if not any(map(may_be_a_copy, sources)):
        return extension
    try:
        reached = map(Path, includes.scan(extension).includes)
    except OSError:
        # The build reports a source that cannot be read.
        return extension
    files = [path for path in dict.fromkeys([*sources, *sorted(reached)]) if may_be_a_copy(path)]
    suffixes = {path.suffix for path in files}
    own = (path for path in own_files(root) if path.suffix in suffixes and not may_be_a_copy(path))
    return replace(extension, copies=_originals(files, _by_text(own)))


def as_originals(extension: Extension) -> Extension:
    """The extension as if its loader had compiled the project's files where they are."""
    copies, call = extension.copies, extension.hipify
    if not copies:
        return extension

    def folders(named: Iterable[Path]) -> tuple[Path, ...]:
        return tuple(dict.fromkeys(f for each in named for f in _copied_from(each, copies)))

    sources = (replace(each, path=copies.get(each.path, each.path)) for each in extension.sources)
    # The loader may have put files from several folders side by side.
    beside = folders(source.path.parent for source in extension.sources if source.path in copies)
    if call:
        trees = folders([call.tree] if call.tree else ())
        call = replace(
            call,
            searched=(*folders(call.searched), *beside),
            listed=(*folders(call.listed), *trees),
            tree=next(iter(trees), None),
        )
    folders_searched = tuple(dict.fromkeys([*beside, *folders(extension.includes)]))
    return replace(extension, sources=tuple(sources), includes=folders_searched, hipify=call)


def _by_text(paths: Iterable[Path]) -> dict[str, list[Path]]:
    found: dict[str, list[Path]] = {}
    for path in filter(os.path.isfile, paths):
        with suppress(OSError):
            found.setdefault(read_text(path), []).append(path)
    return found


def _originals(files: Sequence[Path], own: Mapping[str, Sequence[Path]]) -> dict[Path, Path]:
    """Among files with a copy's text, prefer the most similar path, then a folder already chosen."""
    copies: dict[Path, Path] = {}
    for text, paths in _by_text(files).items():
        for copy in paths:
            known = {original.parent for original in copies.values()}
            # Two sources with one name would get one object file.
            taken = {original for other, original in copies.items() if not other.samefile(copy)}
            if free := [path for path in own.get(text, ()) if path not in taken]:
                copies[copy] = max(free, key=lambda p: (_same_ending(p, copy), p.parent in known))
    return copies


def _same_ending(one: Path, other: Path) -> int:
    pairs = zip(reversed(one.parts), reversed(other.parts), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


def _copied_from(folder: Path, copies: Mapping[Path, Path]) -> list[Path]:
    """The project's folders that this folder's files were copied from, or else the folder itself."""
    found = []
    for copy, original in copies.items():
        if copy.is_relative_to(folder):
            depth = len(copy.relative_to(folder).parts)
            found.append(original.parents[max(min(depth, _same_ending(copy, original)), 1) - 1])
    return found or [folder]
