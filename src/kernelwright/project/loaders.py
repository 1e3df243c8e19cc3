"""Tells a project that builds its extensions only as it runs, through `load` or `load_inline`."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from kernelwright.base.text import read_or_empty
from kernelwright.project.model import DEVICE_SUFFIXES
from kernelwright.project.script.loads import has_loader
from kernelwright.project.sources import MAX_SEARCHED_FOLDERS, own_folders


@dataclass(frozen=True)
class LoadingHints:
    """What the project's files suggest. A wrong guess makes a test fail, and never pass."""

    root: Path

    @cached_property
    def files(self) -> list[Path]:
        folders = islice(own_folders(self.root), MAX_SEARCHED_FOLDERS)
        return [folder / name for folder, inner, names in folders for name in (*inner, *names)]

    @cached_property
    def python(self) -> list[str]:
        return [read_or_empty(path) for path in self.files if path.suffix == ".py"]

    @property
    def has_loader(self) -> bool:
        return any(map(has_loader, self.python))

    @property
    def has_device_code(self) -> bool:
        is_in_strings = any(re.search("__global__|cuda_sources|with_cuda", t) for t in self.python)
        return is_in_strings or any(path.suffix in DEVICE_SUFFIXES for path in self.files)

    def uses_library(self, name: str) -> bool:
        """Whether Python code may expect a library of this name to be built already."""
        if any(path.parts[-3:] == ("torch-ext", name, "__init__.py") for path in self.files):
            return True
        is_python = any(path.name in (name, f"{name}.py") for path in self.files)
        imported = "" if is_python else rf"|(import|\bfrom\b).*\b{name}\b"
        pattern = re.compile(rf"KERNELWRIGHT_LIBRARY|build.{{1,5}}kernelwright{imported}")
        return any(map(pattern.search, self.python))
