"""Runs torch's hipify: on the project's files, and for a cross build on torch's own headers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from kernelwright.base import process
from kernelwright.base.cache import cache_of, cached, cached_folder, read_record, write_record
from kernelwright.base.checks import Code
from kernelwright.base.errors import Failure
from kernelwright.base.files import remove, write_atomically
from kernelwright.base.progress import Progress, Update
from kernelwright.base.results import Result
from kernelwright.base.stamps import checksum, digest
from kernelwright.base.text import read_text
from kernelwright.machine.torch import Torch

_HIPIFY = Path(__file__).with_name("child") / "hipify_files.py"


@dataclass(frozen=True)
class Translations:
    """Each file's text after hipify, with its includes as they were. Cached by content."""

    folder: Path
    # A file's text before hipify, and its digest, which is known without reading it.
    original: Callable[[str], str]
    digest_of: Callable[[str], str]
    torch: Torch
    limit: float
    progress: Progress
    _used: set[str] = field(default_factory=set)

    def key(self, file: str) -> str:
        # hipify treats some suffixes differently.
        return f"{self.digest_of(file)}-{Path(file).suffix[1:9]}"

    def prepare(self, files: Iterable[str]) -> None:
        """Translate in one process all of these files that were not translated before."""
        by_key = {self.key(file): file for file in files}
        self._used.update(by_key)
        store = self.folder / "hipified"
        if missing := {key: f for key, f in by_key.items() if not (store / key).exists()}:
            self._translate(missing)

    def text(self, file: str) -> str:
        key = self.key(file)
        self._used.add(key)
        if (text := read_record(self.folder / "hipified" / key)) is None:
            self._translate({key: file})
            text = read_record(self.folder / "hipified" / key)
        return str(text)

    def drop_unused(self) -> None:
        for path in (self.folder / "hipified").glob("*"):
            if path.name not in self._used:
                remove(path)

    def _translate(self, files: dict[str, str]) -> None:
        self.progress(Update(doing=f"hipify: {len(files):,} files"))
        scratch = self.folder / "hipifying"
        remove(scratch)
        drafts = {key: scratch / f"{key}{Path(file).suffix[:9]}" for key, file in files.items()}
        for key, draft in drafts.items():
            write_atomically(draft, self.original(files[key]))
        _run_hipify({"scratch": scratch}, self.torch, self.limit)
        for key, draft in drafts.items():
            write_record(self.folder / "hipified" / key, read_text(draft))
        remove(scratch)


def overlay_for(torch: Torch, limit: float) -> Path:
    """ROCm's variants of torch's headers, made from those of a torch for another backend."""

    def fill(overlay: Path) -> None:
        request = {"include": torch.include, "overlay": overlay, "scratch": overlay.parent}
        _run_hipify(request, torch, limit)

    folder = cache_of("overlays") / digest(torch.identity, checksum(_HIPIFY))
    return cached_folder(folder, fill, 2 * limit, "another process that prepares torch's headers")


def renames_of(torch: Torch, limit: float) -> dict[str, str]:
    """What this torch's hipify makes of each name and header that it knows."""

    def ask() -> dict[str, str]:
        result = _run_hipify({"renames": True, "scratch": None}, torch, limit)
        return dict(process.answers(result)[-1])

    return cached("renames", torch.identity, ask)


def _run_hipify(request: Mapping[str, object], torch: Torch, limit: float) -> Result:
    command = process.child_command(torch.python, _HIPIFY, {**request, "torch": torch.folder})
    result = process.run(command, limit=limit)
    if not result.ok:
        code = Code.DISK_FULL if "No space left" in result.output else Code.HIPIFY_MISS
        fix = "Check the free disk space, and that torch's installation is complete."
        raise Failure.of(result, code, "torch's hipify failed", fix)
    return result
