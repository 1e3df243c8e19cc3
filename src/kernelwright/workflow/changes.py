"""Works out what a list of changed files means for a build."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from kernelwright.builder import includes
from kernelwright.builder.includes import Scan
from kernelwright.project.model import Extension, Project, Source, absolute
from kernelwright.project.read import DESCRIPTIONS

_DOCUMENTS = (".md", ".rst", ".png", ".jpg", ".svg")
# A compiler reads such a file only if the project itself names it.
_NOT_COMPILED = (*_DOCUMENTS, ".py", ".pyi", ".ipynb", ".yml", ".yaml")


@dataclass(frozen=True)
class Change:
    # Relative to the project.
    name: str
    # False if the file was added or deleted, or its mode or kind changed.
    is_edit: bool


@dataclass(frozen=True)
class Effect:
    # The sources that are known to be affected. Others may be too.
    sources: frozenset[Source]
    # Whether it is certain that the build is as it was.
    is_nothing: bool = False


def effect_on(
    project: Project, extension: Extension, changes: Sequence[Change] | None, *, with_verify: bool
) -> Effect:
    """`changes` is None if anything may have changed. `with_verify`: Python files count too."""
    if changes is None:
        return Effect(frozenset(extension.sources))
    paths = {absolute(extension.root, change.name) for change in changes}
    described = (*(extension.root / name for name in DESCRIPTIONS), *extension.response_files)
    opened = project.script.opened if project.script else None
    if paths & {*described, *map(Path.resolve, described), *map(Path, opened or ())}:
        return Effect(frozenset(extension.sources))
    found = includes.scan(extension)
    affected = _sources_reaching(found, extension, paths)
    harmless = _DOCUMENTS if with_verify else _NOT_COMPILED
    named = _names_used(found, extension)

    def is_harmless(change: Change) -> bool:
        # A script may also act on whether a file exists.
        is_seen = project.script and not (change.is_edit or change.name.endswith(_DOCUMENTS))
        return (
            change.name.endswith(harmless) and Path(change.name).name not in named and not is_seen
        )

    is_known = not (found.unsure() or found.embeds_by_macro) and (
        project.script is None or opened is not None
    )
    is_nothing = not changes or (is_known and not affected and all(map(is_harmless, changes)))
    return Effect(affected, is_nothing)


def _sources_reaching(found: Scan, extension: Extension, paths: set[Path]) -> frozenset[Source]:
    changed = set(map(str, paths))
    # A changed submodule is named by its folder.
    folders = tuple(f"{path}/" for path in paths if path.is_dir())
    # The scan cannot find a deleted header, so look for files that still name it.
    deleted = {path.name for path in paths if not os.path.lexists(path)}

    def is_touched(file: str) -> bool:
        is_changed = changed & {file, found.originals.real(file)} or file.startswith(folders)
        names = (name[1:].rpartition("/")[2] for name in found.names_in(file))
        return bool(is_changed) or not deleted.isdisjoint(names)

    touched = set(filter(is_touched, found.includes))
    return frozenset(s for s in extension.sources if not touched.isdisjoint(found.reach(s.path)))


def _names_used(found: Scan, extension: Extension) -> str:
    """All the text by which the build could come to a file."""
    flags = dict.fromkeys(flag for source in extension.sources for flag in source.flags)
    names = {name for file in found.includes for name in found.names_in(file)}
    names |= {*found.embedded, *found.originals.links.values()}
    names |= {name for facts in found.originals.facts.values() for name in facts.embeds}
    return "\n".join([*flags, *extension.link_flags, *names])
