"""The record beside each built library, by which a package finds the one that fits its torch."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, fields
from pathlib import Path

from kernelwright.binary.device_code import read_device_code
from kernelwright.builder import folders
from kernelwright.builder.plan import Plan
from kernelwright.checks import Artifact
from kernelwright.files import read_text, remove, stamp, write_atomically

_SCHEMA = 1


@dataclass(frozen=True)
class Manifest:
    name: str
    library: str
    backend: str
    archs: list[str]
    cross: bool
    torch: str
    torch_git: str
    toolkit: str
    stamp: str

    def artifact(self, folder: Path) -> Artifact:
        return Artifact(folder / self.library, self.backend, tuple(self.archs), self.cross)


def read_manifest(path: Path) -> Manifest | None:
    with suppress(ValueError, KeyError, TypeError):
        record = json.loads(read_text(path))
        if record["schema"] == _SCHEMA:
            return Manifest(**{field.name: record[field.name] for field in fields(Manifest)})
    return None


def discard_if_altered(plan: Plan) -> None:
    """Remove a library that changed since its link. Ninja would trust even a truncated one."""
    library = plan.folder / f"{plan.extension.name}.so"
    manifest = read_manifest(library.with_suffix(".json"))
    if manifest is None or manifest.stamp != stamp(library):
        remove(library)


def withdraw(plan: Plan) -> None:
    """Remove the manifest after a failed build, so that no package loads the outdated library."""
    remove(plan.folder / f"{plan.extension.name}.json")


def publish(plan: Plan) -> Artifact:
    """Record the library as the newest. Its targets are read from the binary."""
    library, target = plan.folder / f"{plan.extension.name}.so", plan.target
    manifest = read_manifest(library.with_suffix(".json"))
    if manifest is None or manifest.stamp != stamp(library):
        torch = target.torch if plan.extension.uses_torch else None
        manifest = Manifest(
            name=plan.extension.name,
            library=library.name,
            backend=target.backend.name,
            archs=list(read_device_code(library).archs),
            cross=target.cross,
            torch=torch.version if torch else "",
            torch_git=torch.git if torch else "",
            toolkit=target.toolchain.version,
            stamp=stamp(library),
        )
    record = {"schema": _SCHEMA, **asdict(manifest)}
    write_atomically(library.with_suffix(".json"), json.dumps(record, indent=1))
    return manifest.artifact(plan.folder)


def built_libraries(output: Path, root: Path) -> list[tuple[Path, Manifest]]:
    """The project's libraries, newest first, without hip.compile's probe, which has no torch."""
    found = [
        (library, manifest)
        for folder in folders.claimed(output, root)
        for library in folder.glob("*.so")
        if (manifest := read_manifest(library.with_suffix(".json"))) and manifest.torch
    ]
    return sorted(found, key=lambda pair: -pair[0].with_suffix(".json").stat().st_mtime_ns)
