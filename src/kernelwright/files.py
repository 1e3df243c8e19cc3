"""File helpers: reading users' text, atomic writes, the cache's folders, and locks."""

from __future__ import annotations

import errno
import hashlib
import json
import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import webencodings

from kernelwright.checks import Code, Finding
from kernelwright.errors import Failure, UsageError
from kernelwright.progress import Progress, Update, no_progress

# The file that each folder of the tool's own holds.
OUTPUT_MARK = ".kernelwright"


def decode(data: bytes) -> str:
    """Text without a BOM and with plain newlines. Bytes that are not UTF-8 are kept as they are."""
    text, _ = webencodings.decode(data, webencodings.UTF8, errors="surrogateescape")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path | str) -> str:
    """The file's text. Raises an OSError that names the file if it cannot be read."""
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (tens of thousands)
            return decode(file.read())
    except UnicodeError:
        raise OSError(errno.EILSEQ, "It is marked as UTF-16, but is not", str(path)) from None


def read_if_present(path: Path) -> str:
    """The text of a file that need not exist. One that exists must be readable."""
    try:
        return read_text(path)
    except (FileNotFoundError, NotADirectoryError):
        return ""


def file_name(text: str) -> str:
    """A name that was read from a text, as Python spells file names in this locale."""
    return text if text.isascii() else os.fsdecode(text.encode(errors="surrogateescape"))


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


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=str, sort_keys=True).encode()).hexdigest()[:16]


def text_digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:16]


def checksum(path: str | Path) -> str:
    """A file's SHA-256. It is read in blocks, since a package may have gigabytes."""
    summed = hashlib.sha256()
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (a build hashes thousands of files)
        while block := file.read(1 << 18):
            summed.update(block)
    return summed.hexdigest()


def stamp(path: Path) -> str:
    """Changes whenever the file is replaced or written to; empty if it is absent."""
    try:
        status = path.stat()
    except OSError:
        return ""
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ino}"


def settled_stamp(status: os.stat_result) -> str:
    """A stamp that no change leaves as it was. Empty if only the file's content can tell."""
    # Some file systems count in seconds, so a second edit could get the time of the first.
    return full_stamp(status) if time.time() - status.st_ctime > 2 else ""


def full_stamp(status: os.stat_result) -> str:
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def write_atomically(path: Path, content: str | bytes) -> None:
    data = content.encode(errors="surrogateescape") if isinstance(content, str) else content
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{os.urandom(6).hex()}.draft")
    try:
        draft.write_bytes(data)
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        with suppress(OSError):
            draft.unlink()


def write_if_changed(path: Path, text: str) -> None:
    with suppress(OSError):
        if path.read_bytes() == text.encode(errors="surrogateescape"):
            return
    write_atomically(path, text)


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


def link(path: Path, target: Path | str) -> None:
    """Make `path` a symbolic link to `target`, unless it is that already."""
    with suppress(OSError):
        if path.readlink() == Path(target):
            return
    path.parent.mkdir(parents=True, exist_ok=True)
    remove(path)
    path.symlink_to(target)


def remove(path: Path) -> None:
    """Remove a file, link or folder of ours, never following a link."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def size_of(path: Path) -> int:
    total = 0
    for folder, _, names in os.walk(path):
        for name in names:
            with suppress(OSError):
                total += Path(folder, name).lstat().st_size
    return total


def megabytes(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def whole_lines(path: Path, position: int) -> list[bytes]:
    """The complete lines after `position` in a file that another process is appending to."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        file.seek(position)
        return [line for line in file.read().splitlines(keepends=True) if line.endswith(b"\n")]
    return []


def without_credentials(text: str) -> str:
    """Mask the user, password and query of every URL in the text."""
    if "://" not in text:
        return text
    # Neither search may fail at the end of a word and start again, which takes quadratic time.
    user = r"(?<=://)([^/\s:]*:(?!\d+/)\S*|[^/\s]*)@"
    text = re.sub(r"(?<!\S)\S*@", lambda word: re.sub(user, "***@", word[0]), text)
    return re.sub(r"(://[^\s?]*)(\?\S+)?", lambda url: url[1] + ("?***" if url[2] else ""), text)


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


def can_create(path: Path) -> bool:
    existing = next(folder for folder in (path, *path.parents) if os.path.lexists(folder))
    return os.access(existing, os.W_OK | os.X_OK) and existing.is_dir()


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


@contextmanager
def lock_file(
    path: Path, limit: float, what: str, progress: Progress = no_progress
) -> Iterator[None]:
    """Hold an OS lock, which cannot outlive its holder, waiting at most `limit` seconds."""
    from filelock import FileLock, Timeout

    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path)
    try:
        try:
            lock.acquire(timeout=0)
        except Timeout:
            progress(Update(doing=f"waiting for {what}", line=f"waiting for {what}"))
            lock.acquire(timeout=limit)
    except Timeout:
        cause = f"Waited {limit:g} s for {what}, which holds the lock {path}."
        fix = "Let it finish or stop it (a suspended job keeps its lock), or raise --timeout."
        raise Failure(Finding(Code.TIMEOUT, cause, fix), status="timeout") from None
    try:
        yield
    finally:
        lock.release()
