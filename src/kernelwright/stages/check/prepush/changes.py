"""Works out which sources a list of changed files affects."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from kernelwright.base.text import file_name
from kernelwright.builder.mirror import includes
from kernelwright.builder.mirror.includes import Scan
from kernelwright.machine.git import Change
from kernelwright.project.model import Extension, Project, Source, absolute
from kernelwright.project.read import DESCRIPTIONS


def affected_sources(
    project: Project, extension: Extension, changes: Sequence[Change] | None
) -> frozenset[Source]:
    """Those known to be affected; others may be too. `changes` is None if anything may have changed."""
    if changes is None:
        return frozenset(extension.sources)
    paths = {absolute(extension.root, change.name) for change in changes}
    described = (*(extension.root / name for name in DESCRIPTIONS), *extension.response_files)
    opened = project.script.opened if project.script else ()
    if paths & {*described, *map(Path.resolve, described), *map(Path, opened)}:
        return frozenset(extension.sources)
    return _sources_reaching(includes.scan(extension), extension, paths)


def _sources_reaching(found: Scan, extension: Extension, paths: set[Path]) -> frozenset[Source]:
    changed = set(map(str, paths))
    # A changed submodule is named by its folder.
    folders = tuple(f"{path}/" for path in paths if path.is_dir())
    # The scan cannot find a deleted header, so look for files that still name it.
    deleted = {path.name for path in paths if not os.path.lexists(path)}

    def is_touched(file: str) -> bool:
        is_changed = changed & {file, found.originals.real(file)} or file.startswith(folders)
        names = (file_name(name).rpartition("/")[2] for name in found.headers_of(file))
        return bool(is_changed) or not deleted.isdisjoint(names)

    touched = set(filter(is_touched, found.includes))
    return frozenset(s for s in extension.sources if not touched.isdisjoint(found.reach(s.path)))
