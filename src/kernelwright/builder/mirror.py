"""The copy of the sources that is compiled: with plain newlines, and for ROCm translated by hipify."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from kernelwright import process
from kernelwright.builder.includes import Scan
from kernelwright.checks import Code
from kernelwright.errors import Failure
from kernelwright.files import (
    cache_of,
    digest,
    link,
    lock_file,
    read_record,
    remove,
    stamp,
    write_atomically,
    write_record,
)
from kernelwright.machine.torch import Torch
from kernelwright.project.model import Extension

_HIPIFY = process.CHILD_PROGRAMS / "hipify_files.py"
_ONCE = re.compile(r"pragma[ \t]+once")


@dataclass(frozen=True)
class Mirror:
    """The files under `base` are mirrored in the build's `src/`, under their own names."""

    folder: Path
    base: Path

    def name(self, original: Path) -> str:
        return os.path.normpath(Path("src", os.path.relpath(original, self.base)))

    def path(self, original: Path) -> Path:
        return self.folder / self.name(original)


def mirror_for(extension: Extension, found: Scan, folder: Path) -> Mirror:
    parents = {path.parent for path in found.texts}
    return Mirror(folder, Path(os.path.commonpath([extension.root, *parents])))


def refresh_mirror(
    mirror: Mirror, extension: Extension, found: Scan, hipify: Torch | None, limit: float
) -> None:
    """Bring the copy up to date. Content decides, so a `touch` or a checkout rebuilds nothing."""
    record = mirror.folder / "staged.json"
    before: Mapping[str, list[str]] = read_record(record) or {}
    if not before:
        remove(mirror.folder / "src")
    names = {path: mirror.name(path) for path in found.texts}
    for gone in before.keys() - names.values():
        remove(mirror.folder / gone)

    aliases = _aliases(found, names)
    sources = {source.path for source in extension.sources}
    translated = {
        aliases.get(path, path)
        for path in (names if hipify else ())
        if extension.translates_all_headers
        or path in sources
        or any(map(path.is_relative_to, extension.includes))
    }

    def state(path: Path) -> list[str]:
        content = digest(found.texts[path], path in translated, aliases.get(path))
        return [content, stamp(mirror.folder / names[path])]

    changed = [path for path in names if before.get(names[path]) != state(path)]
    if changed:
        # Record the files before writing them, so that the run after an interruption knows them.
        write_record(record, {**before, **{names[path]: [] for path in changed}})
    for path in changed:
        if path in aliases:
            link(mirror.path(path), os.path.relpath(aliases[path], path.parent))
        else:
            write_atomically(mirror.path(path), found.texts[path])
    for folder in found.folders:
        # `-I dir` with `#include "../x.h"` needs the folder itself, however empty.
        if folder.is_relative_to(mirror.base):
            mirror.path(folder).mkdir(parents=True, exist_ok=True)
    if hipify and (pending := [str(mirror.path(path)) for path in changed if path in translated]):
        listing = mirror.folder / "hipify.json"
        write_atomically(listing, json.dumps(pending))
        _run_hipify({"list": listing, "scratch": mirror.folder}, hipify, limit)
    if changed or len(before) != len(names):
        write_record(record, {name: state(path) for path, name in names.items()})


def overlay_for(torch: Torch, limit: float) -> Path:
    """ROCm's variants of torch's headers, made from those of a torch for another backend."""
    home = cache_of("overlays") / digest(torch.identity, _HIPIFY.read_text(encoding="utf-8"))
    overlay, record = home / "include", home / "files.json"

    def intact() -> bool:
        files = read_record(record)
        return bool(files) and all(stamp(overlay / name) == was for name, was in files.items())

    if not intact():
        with lock_file(home / ".lock", 2 * limit, "another process that prepares torch's headers"):
            if not intact():
                remove(overlay)
                request = {"include": torch.include, "overlay": overlay, "scratch": home}
                _run_hipify(request, torch, limit)
                files = (path for path in overlay.rglob("*") if path.is_file())
                write_record(record, {str(f.relative_to(overlay)): stamp(f) for f in files})
    with suppress(OSError):
        os.utime(home)
    return overlay


def _aliases(found: Scan, names: Mapping[Path, str]) -> dict[Path, Path]:
    """For a `#pragma once` header with several paths, map the others to the one that is copied."""
    first: dict[Path, Path] = {}
    once = sorted(path for path, text in found.texts.items() if _ONCE.search(text))
    chosen = {path: first.setdefault(path.resolve(), path) for path in once}
    return {path: header for path, header in chosen.items() if names[path] != names[header]}


def _run_hipify(request: dict[str, Path], torch: Torch, limit: float) -> None:
    command = process.child_command(
        torch.python, "hipify_files", {**request, "torch": torch.folder}
    )
    result = process.run(command, limit=limit)
    if not result.ok:
        code = Code.DISK_FULL if "No space left" in result.output else Code.HIPIFY_MISS
        fix = "Check the free disk space, and that torch's installation is complete."
        raise Failure.of(result, code, "torch's hipify failed", fix)
