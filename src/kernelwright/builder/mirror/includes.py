"""A guess at which of a project's files its sources reach through `#include`.

No result depends on it. The compiler still finds a file that it misses, through a link in the
mirror, and the ledger goes by what the compiler says that it read.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from kernelwright.base.graphs import reachable
from kernelwright.base.progress import Progress, count_files, no_progress
from kernelwright.base.stamps import checksum, digest
from kernelwright.builder.commands import search_path
from kernelwright.builder.mirror.originals import Facts, Originals
from kernelwright.cpp.resolver import Resolver
from kernelwright.project.model import Extension, absolute

_MACRO_VALUE = re.compile(r'-D\w{1,999}=["<]([^">\n\0]{1,999})[">]')


@dataclass(frozen=True)
class Scan:
    """Files are named as `Originals.file` names them."""

    originals: Originals
    # The real path of the project's folder.
    root: str
    # The project's include folders, by the paths that its flags give them.
    folders: Mapping[Path, str]
    facts: Mapping[str, Facts]
    # For each file, the project's files that it names.
    includes: Mapping[str, frozenset[str]]
    # For each file that has `#embed` or `.incbin`, the files that those could mean.
    embeds: Mapping[str, frozenset[str]]
    _reached: dict[Path, set[str]] = field(default_factory=dict)

    @cached_property
    def embedded(self) -> frozenset[str]:
        """The files that are only data, and so are neither copied nor translated."""
        return frozenset().union(*self.embeds.values()).difference(self.includes)

    @property
    def embeds_by_macro(self) -> bool:
        """Whether there may be more data than `embeds` has."""
        return any("" in facts.embeds for facts in self.facts.values())

    def reach(self, source: Path) -> Set[str]:
        """The source, and all of the project's files that it may include."""
        if source not in self._reached:
            start = self.originals.place(source)
            self._reached[source] = reachable([start], self.includes.__getitem__)
        return self._reached[source]

    def headers_of(self, file: str) -> list[str]:
        """The names in a file's includes, the project's own or not."""
        return self.facts[file].quoted + self.facts[file].angled

    @cached_property
    def headers(self) -> set[str]:
        """The names in the includes of all files."""
        return {name for file in self.includes for name in self.headers_of(file)}

    @cached_property
    def with_computed_includes(self) -> set[str]:
        return {file for file, facts in self.facts.items() if facts.has_computed_include}

    def label(self, file: str) -> str:
        """A file's name relative to the project."""
        inside = file.removeprefix(f"{self.root}/")
        return inside if inside != file else os.path.relpath(file, self.root)

    def digest(self) -> str:
        texts = (facts.digest for facts in self.facts.values())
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
    originals = Originals(generated, _real_places(extension.listed), earlier=earlier or {})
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
    resolver = Resolver(originals, list(dict.fromkeys(folders.values())))
    own_forced = (name for name in named_files if is_own(absolute(extension.root, name)))
    forced = frozenset(file for name in own_forced for file in resolver.find_all(name, root))
    sources = [originals.place(source.path) for source in extension.sources]
    for source in sources:
        originals.facts_of(source)  # A source that cannot be read is an error.
    search = _IncludeSearch(
        originals, resolver, progress, {*_MACRO_VALUE.findall("\n".join(flags))}
    )
    search.follow({*sources, *forced, *filter(None, map(resolver.find, also))})
    for source in sources:
        search.includes[source] |= forced - search.unreadable
    return Scan(originals, root, folders, search.facts, search.includes, search.embeds())


def _real_places(paths: Iterable[Path] | None) -> frozenset[str] | None:
    """The paths as `Originals` names them, and the targets of those that are links."""
    if paths is None:
        return None
    places = {os.path.join(os.path.realpath(path.parent), path.name) for path in paths}
    return frozenset({*places, *map(os.path.realpath, places)})


@dataclass
class _IncludeSearch:
    originals: Originals
    resolver: Resolver
    progress: Progress
    # `#include MACRO` may mean any file that a macro names.
    macro_values: set[str]
    facts: dict[str, Facts] = field(default_factory=dict)
    includes: dict[str, frozenset[str]] = field(default_factory=dict)
    # These are left to the compiler, which fails only if it needs one.
    unreadable: set[str] = field(default_factory=set)

    def follow(self, fresh: set[str]) -> None:
        while reachable(fresh, self._scan):
            computing = [file for file, facts in self.facts.items() if facts.has_computed_include]
            for file in computing:
                self.includes[file] |= self._resolve(file, self.macro_values)
            named = {each for file in computing for each in self.includes[file]}
            fresh = named - self.includes.keys() - self.unreadable
        for file in self.includes if self.unreadable else ():
            self.includes[file] -= self.unreadable

    def embeds(self) -> dict[str, frozenset[str]]:
        def find(file: str, names: Sequence[str]) -> Iterator[str]:
            for name in (*names, *self.macro_values) if "" in names else names:
                yield from self.resolver.find_all(name, os.path.dirname(file))

        return {f: frozenset(find(f, each.embeds)) for f, each in self.facts.items() if each.embeds}

    def _scan(self, file: str) -> Iterable[str]:
        if file in self.includes:
            return ()
        try:
            facts = self.facts[file] = self.originals.facts_of(file)
        except OSError:
            self.unreadable.add(file)
            return ()
        self.macro_values.update(facts.macro_values)
        self.includes[file] = self._resolve(file, facts.quoted, facts.angled)
        count_files(self.progress, "scanning", len(self.includes))
        return self.includes[file]

    def _resolve(
        self, file: str, quoted: Iterable[str], angled: Iterable[str] = ()
    ) -> frozenset[str]:
        found: list[str] = []
        for names, beside in ((quoted, file.rpartition("/")[0] or "/"), (angled, None)):
            for name in names:
                # By an absolute name the compiler reads the original, which then needs no copy.
                found += self.resolver.find_all(name, beside) if name[0] != "/" else ()
        return frozenset(found)
