"""Gives the script edited files in place of those on the disk, so that an edit can be tried."""

from __future__ import annotations

import builtins
import io
import json
import os
from pathlib import Path
from typing import Any


def lay_over(listing: Path) -> None:
    """`listing` holds each file's bytes, as Latin-1 in JSON, under its real path."""
    files = {
        name: text.encode("latin-1") for name, text in json.loads(listing.read_bytes()).items()
    }
    if not files:
        return
    real_open, real_open_code = open, io.open_code

    def edited(path: Any) -> Any:
        return None if isinstance(path, int) else files.get(os.path.realpath(os.fsdecode(path)))

    def open_file(file: Any, mode: str = "r", *more: Any, **options: Any) -> Any:
        opened: Any = real_open(file, mode, *more, **options)
        if opened.writable() or (content := edited(file)) is None:
            return opened
        with opened:
            data = io.BytesIO(content)
            data.name = opened.name
            return data if "b" in mode else io.TextIOWrapper(data, opened.encoding, opened.errors)

    def open_code(path: str) -> Any:
        return real_open_code(path) if edited(path) is None else open_file(path, "rb")

    vars(builtins)["open"] = open_file
    vars(io).update(open=open_file, open_code=open_code)
