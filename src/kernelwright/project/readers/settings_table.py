"""A project whose `[tool.kernelwright]` names its sources."""

from __future__ import annotations

from kernelwright.knowledge.backends import BACKENDS
from kernelwright.project.model import Project
from kernelwright.project.reader import Reader, ReadRequest
from kernelwright.project.readers.python_only import python_only
from kernelwright.project.sources import expand, project_of

_ORIGIN = "[tool.kernelwright]"


def read(request: ReadRequest) -> Project | None:
    tables = (request.config, *(getattr(request.config, name) for name in BACKENDS))
    if all(table.sources is None for table in tables):
        return None
    has_sources = any(table.sources for table in tables)
    if not has_sources and (project := python_only(request, _ORIGIN)):
        return project
    paths = [path for name in request.listed("sources") for path in expand(request.root, name)]
    return project_of(_ORIGIN, request.root, paths, (), request.backend)


READER = Reader(read, files=("pyproject.toml",))
