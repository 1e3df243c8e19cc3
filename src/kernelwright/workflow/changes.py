"""Works out which sources a list of changed files affects."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from kernelwright.builder import includes
from kernelwright.files import read_text
from kernelwright.project.model import SOURCE_SUFFIXES, Extension, Source, absolute
from kernelwright.project.read import DESCRIPTIONS
from kernelwright.project.readers import script

# No compiler reads files with these endings.
_NOT_COMPILED = (".md", ".rst", ".py", ".pyi", ".ipynb", ".yml", ".yaml", ".png", ".jpg", ".svg")
_NEVER_SETTINGS = (".md", ".rst", *SOURCE_SUFFIXES, *includes.HEADER_SUFFIXES)


def may_affect_build(changed: Sequence[str] | None, root: Path) -> bool:
    """A quick test that needs no project. `changed` is None if anything may have changed."""
    return changed is None or any(
        not name.endswith(_NOT_COMPILED) or _may_describe(name, root) for name in changed
    )


def affected_sources(extension: Extension, changed: Sequence[str] | None) -> set[Source]:
    if changed is None or any(_may_describe(name, extension.root) for name in changed):
        return set(extension.sources)
    found = includes.scan(extension)
    paths = {absolute(extension.root, name) for name in changed}
    # The scan cannot find a deleted header, so look for files that still name it.
    deleted = {path.name for path in paths if not path.exists()}
    touched = {
        path
        for path, text in found.texts.items()
        if paths & {path, path.resolve(), *path.parents} or any(name in text for name in deleted)
    }
    return {source for source in extension.sources if found.reach(source.path) & touched}


def _may_describe(name: str, root: Path) -> bool:
    """Whether a file may set sources or flags. A build script can import or read other files."""
    if name in DESCRIPTIONS or name.endswith(_NEVER_SETTINGS):
        return name in DESCRIPTIONS
    scripts = filter(script.may_build, (root / each for each in script.READER.files))
    return any(name.endswith(".py") or Path(name).name in read_text(s) for s in scripts)
