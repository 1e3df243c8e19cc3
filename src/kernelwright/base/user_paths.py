"""Paths that a user names: the current folder, inputs, and outputs that must not be lost."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from kernelwright.base.errors import UsageError
from kernelwright.base.files import can_create, write_atomically


def current_folder() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:
        raise UsageError(
            "The current folder has been deleted. Change to one that exists."
        ) from None


def user_path(text: str) -> Path:
    """Expand `~`. As in a shell, `~name` is left alone if there is no such user."""
    return Path(os.path.expanduser(text))  # noqa: PTH111 (Path.expanduser would raise)


def existing_file(path: Path, option: str) -> Path:
    # A pipe or device could keep a reader waiting for ever.
    if not os.path.isfile(path):  # noqa: PTH113 (never raises)
        raise UsageError(f"{option}: '{path}' is not a regular file.")
    return path.absolute()


def may_replace(path: Path, is_ours: Callable[[Path], bool]) -> bool:
    """Whether nothing is lost by it: the file is absent, empty, or one that `is_ours` knows."""
    try:
        if not path.exists():
            return True
        return path.is_file() and (path.stat().st_size == 0 or is_ours(path))
    except OSError:
        return False


def output_path(text: str, flag: str, is_ours: Callable[[Path], bool]) -> Path:
    """Check an option's output file before the work, so that a long build is not wasted on it."""
    try:
        if is_stream(user_path(text)):
            return user_path(text).absolute()
        path = Path(os.path.realpath(user_path(text)))
        with suppress(FileNotFoundError):
            path.stat()
    except OSError as error:
        raise UsageError(f"{flag}: '{text}' cannot be written: {error.strerror}.") from None
    is_too_long = any(len(os.fsencode(part)) > 255 for part in path.parts)
    if is_too_long or path.is_dir() or not can_create(path.parent):
        raise UsageError(f"{flag}: '{text}' cannot be written.")
    if not may_replace(path, is_ours):
        raise UsageError(
            f"{flag}: '{text}' exists, and {flag} did not write it. Name another file, or delete it."
        )
    return path


def is_stream(path: Path) -> bool:
    """Whether it is a pipe or a device such as /dev/stdout, which is written to and never replaced."""
    return path.is_fifo() or path.is_char_device()


def write_output(path: Path, content: bytes) -> None:
    """Write to what `output_path` returned."""
    if not is_stream(path):
        write_atomically(path, content)
        return
    # A pipe that nobody reads would otherwise keep `open` waiting for ever.
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_NONBLOCK), "wb") as stream:
        os.set_blocking(stream.fileno(), True)
        stream.write(content)
