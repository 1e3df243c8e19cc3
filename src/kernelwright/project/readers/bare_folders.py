"""A project that is only a `csrc/` or `torch-ext/` folder of sources."""

from __future__ import annotations

from kernelwright.project.model import Project
from kernelwright.project.reader import Reader, ReadRequest
from kernelwright.project.sources import project_of, sources_under


def read(request: ReadRequest) -> Project | None:
    folders = tuple(request.root / n for n in READER.folders if (request.root / n).is_dir())
    if not folders:
        return None
    paths = sources_under(folders)
    # An empty csrc/ may be a submodule that is not checked out.
    if not paths and request.root / "csrc" not in folders and request.python_kernels.exist:
        return None
    origin = " and ".join(f"{folder.name}/" for folder in folders)
    return project_of(origin, request.root, paths, folders, request.backend)


READER = Reader(read, folders=("csrc", "torch-ext"))
