"""The cache's folders, and values and files that are reused until their inputs change."""

from __future__ import annotations

import json
import os
import re
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

from kernelwright.base.errors import UsageError
from kernelwright.base.files import can_create, remove, write_if_changed
from kernelwright.base.locks import lock_file
from kernelwright.base.stamps import digest, stamp, text_digest
from kernelwright.base.user_paths import user_path

T = TypeVar("T")


def write_record(path: Path, value: object) -> None:
    """Store a value as JSON after its checksum, so that a damaged record is never misread."""
    text = json.dumps(value)
    write_if_changed(path, f"{text_digest(text)}\n{text}")


def read_record(path: Path) -> Any:
    """What `write_record` stored, or None."""
    with suppress(OSError, ValueError):
        checksum, text = path.read_text(encoding="ascii").split("\n", 1)
        if checksum == text_digest(text):
            return json.loads(text)
    return None


def cached(
    name: str | Path,
    key: object,
    compute: Callable[[], T],
    inputs: Callable[[T], object] = lambda _: None,
    *,
    keep: Callable[[T], bool] = lambda value: value is not None,
    refresh: bool = False,
) -> T:
    """The result of `compute`, stored as JSON and reused while `key` and `inputs` are the same.

    `name` is the kind of entry in the shared cache, or a file that holds only the latest entry.
    `inputs` gives the state of what only the result can name, such as the files that were read.
    """
    path = name if isinstance(name, Path) else cache_of("facts") / f"{name}-{digest(key)}.json"
    record = None if refresh else read_record(path)
    if (
        record
        and record["key"] == digest(key)
        and record["inputs"] == digest(inputs(record["value"]))
    ):
        return cast(T, record["value"])
    value = compute()
    with suppress(OSError):
        record = {"key": digest(key), "inputs": digest(inputs(value)), "value": value}
        if keep(value):
            write_record(path, record)
    return value


def cached_folder(folder: Path, fill: Callable[[Path], None], limit: float, holder: str) -> Path:
    """A folder that one process fills, and fills again only if one of its files has changed.

    Others wait for up to `limit` seconds, and call that process `holder` in their messages.
    """
    record, files = folder / "stamps.json", folder / "files"

    def is_intact() -> bool:
        stamps = read_record(record) or {}
        return bool(stamps) and stamps == {n: stamp(f"{files}/{n}", installed=True) for n in stamps}

    if not is_intact():
        if folder.is_file():
            remove(folder)
        with lock_file(folder / "lock", limit, holder):
            if not is_intact():
                remove(record)
                remove(files)
                fill(files)
                made = (path for path in files.rglob("*") if path.is_file())
                stamps = {
                    str(path.relative_to(files)): stamp(path, installed=True) for path in made
                }
                write_record(record, stamps)
    # The cache drops the least recently used entries first.
    with suppress(OSError):
        os.utime(folder)
    return files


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
