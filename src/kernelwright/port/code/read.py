"""Reads each source, and each of the project's headers that it includes on ROCm."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from kernelwright.base.checks import Code, Finding
from kernelwright.base.errors import Failure
from kernelwright.builder.commands import search_path
from kernelwright.builder.hipify.rule import HipifyRule
from kernelwright.cpp.resolver import FileTree, Resolver
from kernelwright.port.code import conditions
from kernelwright.port.code.conditions import WhatIf
from kernelwright.port.code.file import File
from kernelwright.port.code.preprocess import Include, MacroScope, Outline, Passes, outline_of
from kernelwright.port.code.program import Program
from kernelwright.port.compat_format.markers import without_parts
from kernelwright.port.model import Platform
from kernelwright.port.tree import Tree
from kernelwright.project.model import Extension, Source, absolute

# Each level takes several frames of Python's stack.
_MAX_NESTING = 100


def read_program(extensions: Sequence[Extension], tree: Tree, platform: Platform) -> Program:
    """A header is read once, as the first source to include it sees it. GPU sources come first."""
    unwritten = dict.fromkeys(map(str, (*tree.generated, *tree.changed)), "")
    reader = _ProgramReader(tree, FileTree(unwritten))
    listed = [(extension, source) for extension in extensions for source in extension.sources]
    by_extension: dict[str, set[File]] = {}
    for extension, source in sorted(listed, key=lambda each: not each[1].on_device):
        if tree.has(source.path):
            reached = reader.read_source(extension, source, platform)
            by_extension.setdefault(extension.name, set()).update(reached)
    files = [file for file in reader.files.values() if file]
    reader.mark_what_ifs()
    return Program(
        files,
        platform,
        bundled_words=cache(
            lambda: set(re.findall(r"\w+", "\n".join(map(tree.text, reader.bundled))))
        ),
        extensions=[(each, frozenset(by_extension.get(each.name, ()))) for each in extensions],
        not_hipified=_not_hipified(extensions, tree, files),
    )


def _not_hipified(extensions: Sequence[Extension], tree: Tree, files: list[File]) -> list[File]:
    """The files that torch's own build does not give to hipify."""
    reached: set[Path] = set()
    for extension in extensions:
        if not (extension.hipify and extension.hipify.is_made):
            if extension.has_device_code:
                return []
            continue
        sources = frozenset(s.path for s in extension.sources if tree.has(s.path))
        rule = HipifyRule(extension.hipify, extension.root, sources)
        reached.update(map(tree.real, rule.reached(lambda path: tree.text(tree.real(path)))))
    return [file for file in files if file.on_device and file.path not in reached]


@dataclass
class _Unit:
    """One source, while it is being read."""

    resolver: Resolver
    on_device: bool
    fresh: list[File] = field(default_factory=list)
    depth: int = 0


@dataclass
class _ProgramReader:
    tree: Tree
    file_tree: FileTree
    # None while a file is being read, so that a cycle of includes ends.
    files: dict[Path, File | None] = field(default_factory=dict)
    # Each file with all that it includes.
    reached: dict[Path, frozenset[File]] = field(default_factory=dict)
    bundled: set[Path] = field(default_factory=set)
    # The files that a compiler is given.
    roots: list[Path] = field(default_factory=list)

    def read_source(
        self, extension: Extension, source: Source, platform: Platform
    ) -> frozenset[File]:
        """Gives the source with all that it includes."""
        named_folders, forced = search_path.paths_in(source.flags)
        named = (absolute(extension.root, name) for name in named_folders)
        folders = [f for f in (*extension.includes, *named) if not self.tree.is_installed(f)]
        tables = conditions.macros_of_passes(platform, source.flags, on_device=source.on_device)
        unit = _Unit(Resolver.of(self.file_tree, "/", folders), source.on_device)
        scope = MacroScope([dict(each) for each in tables])
        found = (self._find(unit, name, self.tree.real(extension.root)) for name in forced)
        paths = [*filter(None, found), self.tree.follow(source.path)]
        self.roots += paths
        for path in paths:
            self._read(path, unit, scope, (True,) * len(tables))
        companions = self._reached_from(paths)
        for file in unit.fresh:
            file.companions = companions
        return companions

    def mark_what_ifs(self) -> None:
        """Tells each file which of the other builds include it, by any way."""
        pending = [(path, what_if) for path in self.roots for what_if in WhatIf]
        while pending:
            path, what_if = pending.pop()
            if (file := self.files.get(path)) and what_if not in file.included_in:
                file.included_in.add(what_if)
                for include in file.outline.includes:
                    header = file.headers.get(include.name)
                    if header and file.is_read_in(what_if, include.directive.start):
                        pending.append((header, what_if))

    def _read(self, path: Path, unit: _Unit, scope: MacroScope, passes: Passes) -> Outline | None:
        if path in self.files:
            known = self.files[path]
            return known.outline if known else None
        if unit.depth > _MAX_NESTING:
            cause = f"Includes are nested more than {_MAX_NESTING} deep, too deep to scan."
            fix = "Include the innermost headers earlier, from the source."
            raise Failure(Finding(Code.UNSUPPORTED, cause, fix, self.tree.label(path)))
        headers: dict[str, Path] = {}

        def follow(include: Include, scope: MacroScope, passes: Passes) -> Outline | None:
            beside = path.parent if include.is_quoted else None
            if not (header := self._find(unit, include.name, beside)):
                return None
            headers[include.name] = header
            if self.tree.is_bundled(header) and not self.tree.is_bundled(path):
                self.bundled.add(header)
                return None
            return self._read(header, unit, scope, passes)

        self.files[path] = None
        unit.depth += 1
        data = without_parts(self.tree.text(path).encode(errors="surrogateescape"))
        outline = outline_of(data, scope, passes, follow)
        unit.depth -= 1
        file = File(path, self.tree.label(path), data, outline, unit.on_device, headers)
        self.files[path] = file
        unit.fresh.append(file)
        self.reached[path] = self._reached_from(headers.values()) | {file}
        for include in file.includes_within_braces():
            for inner in self.reached.get(headers.get(include.name, Path()), ()):
                inner.nested_in.append((file, include.directive.start))
        return outline

    def _find(self, unit: _Unit, name: str, beside: Path | None) -> Path | None:
        if not (found := unit.resolver.find(name, str(beside) if beside else None)):
            return None
        return self.tree.follow(Path(found)) if found in self.file_tree.links else Path(found)

    def _reached_from(self, paths: Iterable[Path]) -> frozenset[File]:
        return frozenset().union(*(self.reached.get(path, ()) for path in paths))
