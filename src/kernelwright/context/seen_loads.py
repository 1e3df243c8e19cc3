"""The calls of `load` that test.run has seen, which describe such a project to port.scan and port.fix."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from kernelwright.base.cache import read_record, write_record
from kernelwright.base.stamps import digest
from kernelwright.base.text import read_if_present
from kernelwright.builder import folders
from kernelwright.context.model import Context
from kernelwright.context.projects import request_for
from kernelwright.knowledge.backends import ROCM
from kernelwright.project.model import Extension
from kernelwright.project.read import with_settings
from kernelwright.project.script.declarations import extension_from


def remember(context: Context, call: Mapping[str, Any], extension: Extension) -> None:
    """It replaces the last call of that name. Others stay, as a run may have only some tests."""
    copies = {str(copy): str(original) for copy, original in extension.copies.items()}
    record = {"call": call, "copies": copies, "strings": _state_of_strings(call)}
    write_record(
        folders.claim(_folder(context), context.root) / f"{digest(extension.name)}.json", record
    )


def extensions(context: Context) -> Iterator[Extension]:
    """Those for ROCm, with the sources that the project still has."""
    for record in filter(None, map(read_record, sorted(_folder(context).glob("*.json")))):
        if record["strings"] != _state_of_strings(record["call"]):
            continue
        copies = {Path(copy): Path(original) for copy, original in record["copies"].items()}
        extension = replace(extension_from(record["call"], context.root, ROCM)[0], copies=copies)
        own = filter(extension.is_own, extension.sources)
        present = [each for each in own if copies.get(each.path, each.path).is_file()]
        if sources := (extension.sources if extension.generated else tuple(present)):
            yield with_settings(
                replace(extension, sources=sources), request_for(context, ROCM), False
            )


def _folder(context: Context) -> Path:
    return context.build_dir / f"loads-{digest(context.root)[:8]}"


def _state_of_strings(call: Mapping[str, Any]) -> str:
    """What `load_inline` was given is out of date once the Python that it came from has changed."""
    files = call["files"] if "cpp_sources" in call else ()
    return digest([read_if_present(Path(name)) for name in files])
