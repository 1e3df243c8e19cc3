"""Reading users' text, and formatting sizes and URLs for messages."""

from __future__ import annotations

import errno
import io
import os
import re
from contextlib import suppress
from pathlib import Path

import webencodings

_MAX_HINT_BYTES = 5_000_000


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


def read_or_empty(path: Path) -> str:
    """The text of a file that only gives a hint. Empty if it is unreadable, huge or no regular file."""
    with suppress(OSError):
        if path.is_file() and path.stat().st_size < _MAX_HINT_BYTES:
            return read_text(path)
    return ""


def file_name(text: str) -> str:
    """A name that was read from a text, as Python spells file names in this locale."""
    return text if text.isascii() else os.fsdecode(text.encode(errors="surrogateescape"))


def megabytes(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


class GrowingFile:
    """A file that another process appends to. It need not exist yet."""

    def __init__(self, path: Path) -> None:
        self.path, self._position = path, 0

    def new_lines(self) -> list[bytes]:
        """The complete lines that were added since the last call."""
        with suppress(FileNotFoundError), self.path.open("rb") as file:
            file.seek(self._position)
            lines = [line for line in io.BytesIO(file.read()) if line.endswith(b"\n")]
            self._position += sum(map(len, lines))
            return lines
        return []


def without_credentials(text: str) -> str:
    """Mask the user, password and query of every URL in the text."""
    if "://" not in text:
        return text
    # Neither search may fail at the end of a word and start again, which takes quadratic time.
    user = r"(?<=://)([^/\s:]*:(?!\d+/)\S*|[^/\s]*)@"
    text = re.sub(r"(?<!\S)\S*@", lambda word: re.sub(user, "***@", word[0]), text)
    return re.sub(r"(://[^\s?]*)(\?\S+)?", lambda url: url[1] + ("?***" if url[2] else ""), text)
