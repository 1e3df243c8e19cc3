"""Caches what a setup.py declared, for as long as all that it looked at stays the same.

To run it, torch must be imported, which takes longer than compiling an edited kernel.
"""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from kernelwright.base.cache import cached
from kernelwright.base.stamps import digest, stamp

Answers = list[dict[str, Any]]
_SET_BY_THE_SHELL = ("_", "OLDPWD", "SHLVL")
_OUR_OUTPUT = {"kernelwright", "compile_commands.json"}
_NOT_FILES = ("/proc/", "/sys/", "/dev/")


def cached_or_run(key: object, run: Callable[[], Answers]) -> Answers:
    """The script's answers: those of an earlier run that still hold, or else those of `run`."""
    variables = {name: text for name, text in os.environ.items() if name not in _SET_BY_THE_SHELL}
    setting, started = (variables, os.uname(), os.cpu_count(), os.getuid()), time.time_ns()

    def footprints(answers: Answers) -> Answers:
        return [each for each in answers if each["kind"] == "footprint"]

    def inputs(answers: Answers) -> object:
        return setting, list(map(_state, footprints(answers)))

    def keep(answers: Answers) -> bool:
        is_reusable = any(
            _is_of_files(f) and _was_unchanged(f, started) for f in footprints(answers)
        )
        return is_reusable and not any(each["kind"] == "error" for each in answers)

    ours = sorted(map(stamp, Path(__file__).parent.glob("child/describing/*.py")))
    answers = cached("script", [key, ours], run, inputs, keep=keep)
    return [each for each in answers if each["kind"] != "footprint"]


def _state(footprint: Mapping[str, list[str]]) -> str:
    return digest(
        [(_kind(name), stamp(name)) for name in footprint["read"]],
        [_listing(name) for name in footprint["listed"]],
        [_kind(name) for name in (*footprint["found"], *footprint["missing"])],
    )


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


def _was_unchanged(footprint: Mapping[str, list[str]], since: int) -> bool:
    """Whether nothing changed while the script ran, so that it saw what is there now."""
    present = filter(os.path.exists, {*footprint["read"], *footprint["listed"]})
    return (
        all(_latest(Path(name).stat().st_ctime_ns) < since for name in present)
        and all(map(os.path.lexists, footprint["found"]))
        and not any(map(os.path.exists, footprint["missing"]))
    )


def _latest(nanoseconds: int) -> int:
    """The latest moment that a file's time can stand for: some file systems count in seconds."""
    return nanoseconds if nanoseconds % 10**9 else nanoseconds + 2 * 10**9
