"""Keeps the commands of a project's GPU build and of its CPU build in one file."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from pathlib import Path

from kernelwright.base.cache import read_record, write_record
from kernelwright.base.files import write_if_changed
from kernelwright.builder import folders


def update(
    folder: Path, root: Path, commands: Mapping[str, list[str]], *, is_gpu: bool, replaces: bool
) -> None:
    """Store the commands of one kind of build, and keep those that only the other kind has.

    `replaces` says whether these commands win for a source that both kinds compile.
    """
    record = folder / "commands.json"
    kept = {
        file: (was_gpu, words)
        for file, (was_gpu, words) in (read_record(record) or {}).items()
        if was_gpu != is_gpu
    }
    new = {file: (is_gpu, words) for file, words in commands.items()}
    merged = kept | new if replaces else new | kept
    present = {file: merged[file] for file in sorted(filter(os.path.isfile, merged))}
    write_record(record, present)
    entries = (
        json.dumps({"directory": str(root), "file": file, "arguments": words}, ensure_ascii=False)
        for file, (_, words) in present.items()
    )
    write_if_changed(folder / folders.COMPILE_COMMANDS, "[\n" + ",\n".join(entries) + "\n]\n")
    folders.link_for_editor(folder)
