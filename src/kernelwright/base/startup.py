"""Puts our folders on the search paths of the user's programs."""

from __future__ import annotations

import os
from pathlib import Path

from kernelwright.base.cache import without_shell_characters

# On PYTHONPATH, it starts the plugins that are also there.
SITECUSTOMIZE = Path(__file__).with_name("child") / "startup"


def prepend(search_path: str | None, *folders: Path) -> str:
    # Such a list has no way to quote a colon.
    ours = (without_shell_characters(f) if os.pathsep in str(f) else f for f in folders)
    return os.pathsep.join([*map(str, ours), *filter(None, [search_path])])
