"""A guess at which of a project's files its sources reach through `#include`.

No result rests on it. The compiler still finds a file that it misses, through a link in the
mirror, and the ledger goes by what the compiler says that it read.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from kernelwright.base.progress import Progress, count_files, no_progress
from kernelwright.base.stamps import checksum, digest
from kernelwright.builder.commands import search_path
from kernelwright.builder.directives import macro_values_in
from kernelwright.builder.mirror.originals import Originals
from kernelwright.project.model import Extension, absolute


@dataclass(frozen=True)
class Scan:
    """Files are named as `Originals.file` names them."""

    originals: Originals
    # The real path of the project's folder.
    root: str
    # The project's include folders, by the paths that its flags give them.
    folders: Mapping[Path, str]
    # For each file, the project's files that it names.
    includes: Mapping[str, frozenset[str]]
    # For each file that has `#embed` or `.incbin`, the files that those could mean.
    embeds: Mapping[str, frozenset[str]]
    _reached: dict[Path, frozenset[str]] = field(default_factory=dict)

    @cached_property
    def embedded(self) -> frozenset[str]:
        """The files that are only data, and so are neither copied nor translated."""
        return frozenset().union(*self.embeds.values()).difference(self.includes)

    @property
    def embeds_by_macro(self) -> bool:
        """Whether there may be more data than `embeds` has."""
        return any("" in facts.embeds for facts in self.originals.facts.values())

    def reach(self, source: Path) -> frozenset[str]:
        if source not in self._reached:
            seen: set[str] = set()
            fresh = {self.originals.place(source)}
            while fresh:
                seen |= fresh
                fresh = set().union(*map(self.includes.__getitem__, fresh)) - seen
            self._reached[source] = frozenset(seen)
        return self._reached[source]

    def names_in(self, file: str) -> list[str]:
        """What a file includes, each name after its opening `"` or `<`."""
        return self.originals.facts_of(file).names

    def unsure(self) -> set[str]:
        """The files that include what a macro names."""
        computing = {file for file, facts in self.originals.facts.items() if facts.is_computed}
        return (
            {f for f in self.includes if self.originals.real(f) in computing}
            if computing
            else set()
        )

    def label(self, file: str) -> str:
        """A file's name relative to the project."""
        inside = file.removeprefix(f"{self.root}/")
        return inside if inside != file else os.path.relpath(file, self.root)

    def digest(self) -> str:
        texts = (self.originals.facts_of(file).digest for file in self.includes)
        return digest(sorted([*texts, *map(checksum, filter(os.path.isfile, self.embedded))]))


def scan(
    extension: Extension,
    installations: Sequence[Path] = (),
    *,
    also: Iterable[str] = (),
    earlier: Mapping[str, Any] | None = None,
    progress: Progress = no_progress,
) -> Scan:
    """Follow the includes of the sources, and of the files in `also`.

    `installations` hold torch and the toolchain. `earlier` is an earlier scan's `originals.facts`.
    """
    generated = {os.path.realpath(path): text for path, text in extension.generated.items()}
    originals = Originals(generated, earlier or {}, _real_places(extension.listed))
    root = os.path.realpath(extension.root)
    flag_sets = dict.fromkeys(source.flags for source in extension.sources)
    flags = [flag for each in flag_sets for flag in each]
    named_folders, named_files = search_path.paths_in(flags)

    def is_own(path: Path) -> bool:
        return not search_path.is_installed(path, extension.root, installations)

    named = dict.fromkeys(absolute(extension.root, name) for name in named_folders)
    folders = {
        path: originals.folder("/", str(path)) or os.path.realpath(path)
        for path in filter(is_own, dict.fromkeys([*extension.includes, *named]))
    }
    search = _Search(originals, list(dict.fromkeys(folders.values())))
    forced = {
        file
        for name in named_files
        if is_own(absolute(extension.root, name))
        for file in (originals.file(root, name), *search.find(root, f"<{name}"))
        if file
    }
    sources = [originals.place(source.path) for source in extension.sources]
    for source in sources:
        originals.facts_of(source)  # A source that cannot be read is an error.
    others = filter(None, (originals.file("/", name) for name in also))
    search.follow([*sources, *filter(search.is_readable, [*forced, *others])], progress)
    from_flags = macro_values_in("\n".join(flags))
    _follow_macros(search, from_flags, progress)
    for source in sources:
        search.includes[source] |= forced & search.includes.keys()
    return Scan(originals, root, folders, search.includes, _embeds(search, from_flags))


def _real_places(paths: Iterable[Path] | None) -> frozenset[str] | None:
    """The paths as `Originals` names them, and the targets of those that are links."""
    if paths is None:
        return None
    places = {os.path.join(os.path.realpath(path.parent), path.name) for path in paths}
    return frozenset({*places, *map(os.path.realpath, places)})


@dataclass
class _Search:
    originals: Originals
    folders: Sequence[str]
    includes: dict[str, frozenset[str]] = field(default_factory=dict)
    _found: dict[tuple[str, str], list[str]] = field(default_factory=dict)

    def follow(self, pending: list[str], progress: Progress) -> None:
        while pending:
            file = pending.pop()
            if file not in self.includes:
                folder, found = file.rpartition("/")[0] or "/", []
                for name in self.originals.facts_of(file).names:
                    found += self.find(folder, name)
                self.includes[file] = frozenset(found)
                pending += found
                count_files(progress, "scanning", len(self.includes))

    def find(self, beside: str, name: str) -> list[str]:
        """Every file that a name could mean, since `#include_next` goes on to the later ones."""
        key = (beside if name[0] == '"' else "", name)
        if (found := self._found.get(key)) is None:
            tops = () if name[1] == "/" else [beside] if key[0] else self.folders
            found = self._found[key] = []
            for top in tops:
                if (file := self.originals.file(top, name[1:])) and self.is_readable(file):
                    found.append(file)
            if key[0]:
                found += self.find("", f"<{name[1:]}")
        return found

    def is_readable(self, file: str) -> bool:
        """An unreadable header is left to the compiler, which fails if it does need that one."""
        try:
            self.originals.facts_of(file)
        except OSError:
            return False
        return True


def _follow_macros(search: _Search, from_flags: Sequence[str], progress: Progress) -> None:
    """Take `#include MACRO` to mean any file that a macro names."""
    known = 0
    is_unsure = any(facts.is_computed for facts in search.originals.facts.values())
    while is_unsure and known < len(search.includes):
        known = len(search.includes)
        found = {file: search.originals.facts_of(file) for file in search.includes}
        values = {*from_flags, *(value for each in found.values() for value in each.macro_values)}
        for file in (file for file, each in found.items() if each.is_computed):
            named = [f for v in values for f in search.find(os.path.dirname(file), f'"{v}')]
            search.follow(list(named), progress)
            search.includes[file] |= frozenset(named)


def _embeds(search: _Search, from_flags: Sequence[str]) -> dict[str, frozenset[str]]:
    originals, found = search.originals, {}
    by_macro = {*from_flags, *(v for each in originals.facts.values() for v in each.macro_values)}
    for file in search.includes:
        if names := [name[1:] for name in originals.facts_of(file).embeds]:
            names += by_macro if "" in names else ()
            tops = (os.path.dirname(file), *search.folders)
            named = (originals.file(top, name) for top in tops for name in names)
            found[file] = frozenset(filter(None, named))
    return found
