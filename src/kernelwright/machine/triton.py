"""An installed Triton, read from its files."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from kernelwright.base.text import read_if_present
from kernelwright.knowledge.triton_releases import DISTRIBUTIONS


@dataclass(frozen=True)
class Triton:
    version: str
    # The version of each distribution that has written its files. The last overwrote the others.
    distributions: dict[str, str]


def read_triton(file: Path) -> Triton:
    """`file` is its `__init__.py`."""
    from importlib import metadata

    version = re.search(r"""^__version__ = ['"](.+)['"]""", read_if_present(file), re.MULTILINE)
    distributions = {
        name: each.version
        for name in DISTRIBUTIONS
        for each in metadata.distributions(name=name, path=[str(file.parents[1])])
        if "triton/__init__.py" in (each.read_text("RECORD") or "")
    }
    return Triton(version[1] if version else "", distributions)
