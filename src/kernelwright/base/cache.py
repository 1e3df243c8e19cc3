"""The cache's folders, and values that are kept there between runs."""

from __future__ import annotations

import json
import os
import re
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from kernelwright.base.errors import UsageError
from kernelwright.base.files import can_create, write_if_changed
from kernelwright.base.stamps import digest, text_digest
from kernelwright.base.user_paths import user_path


def write_record(path: Path, value: Any) -> None:
    """Store a value with its checksum, so that a damaged record is never misread."""
    write_if_changed(path, _with_checksum(json.dumps(value)))


def read_record(path: Path) -> Any:
    """What `write_record` stored, or None."""
    with suppress(OSError, ValueError):
        record = path.read_text(encoding="ascii")
        text = record.partition('"value": ')[2][:-1]
        if record == _with_checksum(text):
            return json.loads(text)
    return None


def _with_checksum(text: str) -> str:
    checksum = text_digest(f"[{text}]")
    return f'{{"digest": "{checksum}", "value": {text}}}'


def remembered(kind: str, key: object, compute: Callable[[], Any]) -> Any:
    """Compute a value once for each `key`, and keep it in the cache between runs."""
    path = cache_of("facts") / f"{kind}-{digest(key)}.json"
    value = read_record(path)
    if value is None:
        value = compute()
        with suppress(OSError):
            write_record(path, value)
    return value


def cache_dir() -> Path:
    if chosen := os.environ.get("KERNELWRIGHT_CACHE_DIR"):
        return user_path(chosen).absolute()
    from platformdirs import user_cache_path

    with suppress(RuntimeError, KeyError):
        usual = user_cache_path("kernelwright")
        if usual.is_absolute() and can_create(usual):
            return usual
    # Containers often run as a user with no home.
    return private_temporary_dir()


def cache_of(kind: str) -> Path:
    """A cache's folder. It is nested, since the user may have a `builds` or `ccache` there too."""
    return cache_dir() / "kernelwright-caches" / kind


def private_temporary_dir() -> Path:
    # Compilers are run from here, so a folder that someone else prepared must not be trusted.
    private = Path(tempfile.gettempdir(), f"kernelwright-{os.getuid()}")
    private.mkdir(mode=0o700, exist_ok=True)
    if private.lstat().st_uid != os.getuid():
        raise UsageError(f"{private} belongs to another user; set KERNELWRIGHT_CACHE_DIR.")
    return private


def without_shell_characters(folder: Path) -> Path:
    """The folder, or a plain link to it: hipcc and torch paste paths into shell commands."""
    if re.fullmatch(r"[\w@%+=,./-]+", str(folder), re.ASCII):
        return folder
    alias = private_temporary_dir() / f"link-{digest(folder)}"
    with suppress(FileExistsError):
        alias.symlink_to(folder)
    return alias
