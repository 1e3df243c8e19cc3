"""The record beside each built library, by which a package finds the one that fits its torch."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from kernelwright.base.checks import Artifact
from kernelwright.base.files import remove, write_atomically
from kernelwright.base.stamps import stamp
from kernelwright.base.text import read_if_present
from kernelwright.base.typed_json import convert, to_json
from kernelwright.binary.device_code import read_device_code
from kernelwright.builder import folders
from kernelwright.builder.plan import Plan
from kernelwright.knowledge.backends import BACKENDS

# A withdrawn manifest gets the second suffix, which no loader looks for.
_PUBLISHED, _WITHDRAWN = ".json", ".withdrawn"


@dataclass(frozen=True)
class Manifest:
    schema: Literal[1]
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
    """None if there is none, or it is damaged."""
    with suppress(ValueError, RecursionError):
        found = convert(json.loads(read_if_present(path)), Manifest)
        if found.backend in BACKENDS:
            return found
    return None


def withdraw(library: Path) -> None:
    """Hide a library from the packages that would load it. It can still be inspected."""
    with suppress(FileNotFoundError):
        library.with_suffix(_PUBLISHED).replace(library.with_suffix(_WITHDRAWN))


def is_published(library: Path) -> bool:
    return library.with_suffix(_PUBLISHED).exists()


def publish(plan: Plan) -> Artifact:
    """Record the library as the newest. Its targets are read from the binary."""
    library, target = plan.library, plan.target
    manifest = read_manifest(library.with_suffix(_PUBLISHED))
    if manifest is None or manifest.stamp != stamp(library):
        torch = target.torch if plan.extension.uses_torch else None
        manifest = Manifest(
            schema=1,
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
    write_atomically(library.with_suffix(_PUBLISHED), to_json(manifest, indent=1))
    remove(library.with_suffix(_WITHDRAWN))
    return manifest.artifact(plan.folder)


def built_libraries(
    output: Path, root: Path, *, with_withdrawn: bool = False
) -> list[tuple[Path, Manifest]]:
    """The project's libraries, newest first, without hip.compile's probe, which has no torch."""
    suffixes = (_PUBLISHED, _WITHDRAWN) if with_withdrawn else (_PUBLISHED,)
    found = []
    for library in (path for top in folders.claimed(output, root) for path in top.glob("*.so")):
        for path in map(library.with_suffix, suffixes):
            # Another build may withdraw it meanwhile.
            with suppress(FileNotFoundError):
                if (manifest := read_manifest(path)) and manifest.torch:
                    found.append((path.stat().st_mtime_ns, library, manifest))
    found.sort(key=lambda each: -each[0])
    return [(library, manifest) for _, library, manifest in found]
