"""The copy of the sources that is compiled: with plain newlines, and for ROCm translated by hipify."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from kernelwright import process
from kernelwright.builder.includes import Scan
from kernelwright.files import (
    cache_of,
    digest,
    locked,
    read_record,
    remove,
    stamp,
    write_atomically,
    write_record,
)
from kernelwright.machine.torch import Torch
from kernelwright.model import Failure, Finding
from kernelwright.project.model import Extension

_HIPIFY = process.CHILD_PROGRAMS / "hipify_files.py"


@dataclass(frozen=True)
class Stage:
    """The files under `base` are mirrored in the build's `src/`, under their own names."""

    folder: Path
    base: Path

    def name(self, original: Path) -> str:
        return os.path.normpath(Path("src", os.path.relpath(original, self.base)))

    def path(self, original: Path) -> Path:
        return self.folder / self.name(original)


def stage_for(extension: Extension, found: Scan, folder: Path) -> Stage:
    parents = {path.parent for path in found.texts}
    return Stage(folder, Path(os.path.commonpath([extension.root, *parents])))


def refresh(
    stage: Stage, extension: Extension, found: Scan, hipify: Torch | None, limit: float
) -> None:
    """Bring the copy up to date. Content decides, so a `touch` or a checkout rebuilds nothing."""
    record = stage.folder / "staged.json"
    before: Mapping[str, list[str]] = read_record(record) or {}
    if not before:
        remove(stage.folder / "src")
    names = {path: stage.name(path) for path in found.texts}
    for gone in before.keys() - names.values():
        remove(stage.folder / gone)

    sources = {source.path for source in extension.sources}

    def is_translated(path: Path) -> bool:
        is_seen = extension.translates_all_headers or path in sources
        return bool(hipify) and (is_seen or any(map(path.is_relative_to, extension.includes)))

    def state(path: Path) -> list[str]:
        return [digest(found.texts[path], is_translated(path)), stamp(stage.folder / names[path])]

    changed = [path for path in names if before.get(names[path]) != state(path)]
    for path in changed:
        write_atomically(stage.path(path), found.texts[path])
    for folder in found.folders:
        # `-I dir` with `#include "../x.h"` needs the folder itself, however empty.
        if folder.is_relative_to(stage.base):
            stage.path(folder).mkdir(parents=True, exist_ok=True)
    if hipify and (pending := list(filter(is_translated, changed))):
        _translate(stage, extension, pending, hipify, limit)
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
        with locked(home / ".lock", 2 * limit, "another process that prepares torch's headers"):
            if not intact():
                remove(overlay)
                _run_hipify({"overlay": overlay, "scratch": home}, torch, limit)
                files = (path for path in overlay.rglob("*") if path.is_file())
                write_record(record, {str(f.relative_to(overlay)): stamp(f) for f in files})
    with suppress(OSError):
        os.utime(home)
    return overlay


def _translate(
    stage: Stage, extension: Extension, files: list[Path], torch: Torch, limit: float
) -> None:
    originals = {str(stage.path(path)): path for path in files}
    listing = stage.folder / "hipify.json"
    write_atomically(listing, json.dumps(list(originals)))
    for refused in _run_hipify({"list": listing, "scratch": stage.folder}, torch, limit):
        for name, reason in refused.items():
            fix = "hipify reads text, not C++: write each `<<<...>>>` launch out in one piece."
            file = extension.label(originals[name])
            raise Failure(Finding("hipify-miss", f"hipify gave up on {file}: {reason}", fix, file))


def _run_hipify(request: dict[str, Path], torch: Torch, limit: float) -> list[dict[str, str]]:
    command = process.child_command(
        torch.python, "hipify_files", {**request, "torch": torch.folder}
    )
    result = process.run(command, limit=limit)
    if not result.ok:
        code = "disk-full" if "No space left" in result.output else "hipify-miss"
        fix = "Check the free disk space, and that torch is installed whole."
        raise Failure.of(result, code, "torch's hipify failed", fix)
    return process.answers(result)
