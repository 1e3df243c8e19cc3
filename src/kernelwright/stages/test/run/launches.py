"""Lets a library say that it launched a kernel on a real GPU. The emulator knows that itself."""

from __future__ import annotations

import re
from dataclasses import replace

from kernelwright.base.text import read_text
from kernelwright.building.probes import KERNELS
from kernelwright.project.model import Extension, Source

LAUNCHED_VARIABLE = "_KERNELWRIGHT_LAUNCHED"
_WATCHER = KERNELS / "watch_launches.cpp"


def with_watcher(extension: Extension) -> Extension:
    """The extension with one more small object. Its own objects stay as they are."""
    if not any(source.on_device for source in extension.sources):
        return extension
    path, text = extension.root / f"kernelwright_{_WATCHER.name}", read_text(_WATCHER)
    watched = re.findall(r"^WATCH\w*\((\w+)\)", text, re.MULTILINE)
    return replace(
        extension,
        sources=(*extension.sources, Source(path)),
        generated={**extension.generated, path: text},
        link_flags=(*extension.link_flags, *(f"-Wl,--wrap={name}" for name in watched)),
    )
