"""The one audit hook. It sorts Python's events by what they do, and passes them to listeners."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from typing import Any

# "read" and "write" are of `open`, and the others of these events.
_KIND = re.compile(
    r"(?P<list>os\.(listdir|scandir))"
    r"|(?P<change>os\.(mkdir|remove|rmdir|rename|(sym)?link|chmod|utime|truncate)|shutil\..*)"
    r"|(?P<popen>subprocess\.Popen)|(?P<start>os\.(system|exec|\w*spawn))"
    r"|(?P<network>socket\.(connect|getaddrinfo))"
    r"|(?P<other>(socket|ctypes|tempfile|sqlite3)\..*|_thread\.start.*|os\.fork\w*)"
)
# Each gets the kind and the event's arguments, and may raise to stop what was about to happen.
listeners: list[Callable[[str, tuple[Any, ...]], None]] = []


def audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open":
        kind: str | None = "write" if arguments[2] & (os.O_WRONLY | os.O_RDWR) else "read"
    else:
        found = _KIND.fullmatch(event)
        kind = found.lastgroup if found else None
    if kind:
        for listener in listeners:
            listener(kind, arguments)
