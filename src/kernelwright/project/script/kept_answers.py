"""Keeps what a setup.py declared, for as long as all that it looked at stays the same.

To run it, torch must be imported, which takes longer than compiling an edited kernel.
"""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from kernelwright.base.cache import cache_of, read_record, write_record
from kernelwright.base.stamps import digest

Answers = list[dict[str, Any]]
_SET_BY_THE_SHELL = ("_", "OLDPWD", "SHLVL")
_OUR_OUTPUT = {"kernelwright", "compile_commands.json"}
_NOT_FILES = ("/proc/", "/sys/", "/dev/")


def kept_or_run(key: object, run: Callable[[], Answers]) -> Answers:
    """The script's answers: those of an earlier run that still hold, or else those of `run`."""
    path = cache_of("facts") / f"script-{digest(key)}.json"
    variables = {name: text for name, text in os.environ.items() if name not in _SET_BY_THE_SHELL}
    ours = [
        _version(str(file)) for file in sorted(Path(__file__).parent.glob("child/describing/*.py"))
    ]
    setting = digest(sorted(variables.items()), os.uname(), os.cpu_count(), os.getuid(), ours)
    record = read_record(path)
    if record and record["setting"] == setting and record["state"] == _state(record["footprint"]):
        return list(record["answers"])
    started, all_answers = time.time_ns(), run()
    answers = [each for each in all_answers if each["kind"] != "footprint"]
    footprint = next((each for each in all_answers if each["kind"] == "footprint"), None)
    if footprint and not any(each["kind"] == "error" for each in answers):
        with suppress(OSError):
            state = _state(footprint)
            if _is_of_files(footprint) and _was_still(footprint, started):
                kept = {"footprint": footprint, "state": state, "answers": answers}
                write_record(path, {"setting": setting, **kept})
    return answers


def _state(footprint: Mapping[str, list[str]]) -> str:
    return digest(
        [(_kind(name), _version(name)) for name in footprint["read"]],
        [_listing(name) for name in footprint["listed"]],
        [_kind(name) for name in (*footprint["found"], *footprint["missing"])],
    )


def _version(name: str) -> tuple[int, ...] | None:
    with suppress(OSError, ValueError):
        status = Path(name).stat()
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return None


def _kind(name: str) -> tuple[str, int] | None:
    """Where a path leads if it is a link, and the type and permissions of what is there."""
    with suppress(OSError, ValueError):
        path, target = Path(name), ""
        if path.is_symlink():
            target = str(path.readlink())
        return target, path.stat().st_mode if path.exists() else 0
    return None


def _listing(name: str) -> list[tuple[str, bool, bool, bool]] | None:
    with suppress(OSError, ValueError), os.scandir(name) as entries:
        theirs = (entry for entry in entries if not _is_ours(entry))
        return sorted((e.name, e.is_dir(), e.is_file(), e.is_symlink()) for e in theirs)
    return None


def _is_ours(entry: os.DirEntry[str]) -> bool:
    """Whether it is a `build` folder with only our output, which appears after the first run."""
    return entry.name == "build" and entry.is_dir() and _OUR_OUTPUT.issuperset(os.listdir(entry))  # noqa: PTH208


def _is_of_files(footprint: Mapping[str, list[str]]) -> bool:
    """False if the script read the kernel's own files, whose times do not show a change."""
    return not any(
        name.startswith(_NOT_FILES) for name in (*footprint["read"], *footprint["listed"])
    )


def _was_still(footprint: Mapping[str, list[str]], since: int) -> bool:
    """Whether nothing changed while the script ran, so that it saw what is there now."""
    versions = map(_version, {*footprint["read"], *footprint["listed"]})
    return (
        all(version is None or _latest(version[-1]) < since for version in versions)
        and all(map(os.path.lexists, footprint["found"]))
        and not any(map(os.path.exists, footprint["missing"]))
    )


def _latest(nanoseconds: int) -> int:
    """The latest moment that a file's time can stand for: some file systems count in seconds."""
    return nanoseconds if nanoseconds % 10**9 else nanoseconds + 2 * 10**9
