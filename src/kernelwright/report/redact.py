"""Removes credentials and quoted source code from text that will be shared."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from kernelwright.files import without_credentials

_SECRET_WORD = r"(?:token|secret|passw(?:or)?d|credentials?|(?:api|access|private)[_-]?key)"
_SECRET_NAME = re.compile(rf"{_SECRET_WORD}|(^|_)(key|auth|pass|pat)(_|$)", re.IGNORECASE)
_TELLING = rf"(?:{_SECRET_WORD}|(?:\b|_|-D)(?:key|auth|pass|pat))(?:[_-][\w-]{{0,40}})?"
# A value that follows a telling name, as in -DAPI_KEY=x, --token x and Authorization: Bearer x.
_NAMED_SECRET = re.compile(
    rf"""({_TELLING}=|--[\w-]{{0,40}}{_TELLING} |authorization: (?:\w+ )?)"""
    r"""("[^"\n]*"|'[^'\n]*'|\S+)""",
    re.IGNORECASE,
)
# Masking a value such as `1` or `true` wherever it occurs would garble the text.
_SHORTEST_SECRET = 6

# GCC and clang put a bar before a quoted line. nvcc and older clangs put a caret under it.
_BESIDE_A_BAR = re.compile(r" *(?:\d+|\+\+\+)? +\|")
_CARET = re.compile(r"[ \t~]*\^[ \t~^]*")
# In Ninja's output, a failed step's whole output is one Python string.
_ESCAPED_OUTPUT = re.compile(r"""(['"]).*\1""")
_PYTHON_FRAME = re.compile(r'( *)File ".*", line \d+')
_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")
_LEFT_OUT = "    [source left out]"


def secret_values(env: Mapping[str, str]) -> list[str]:
    """The values of the variables that are named like secrets, the longest first."""
    values = {value for name, value in env.items() if _SECRET_NAME.search(name)}
    return sorted((v for v in values if len(v) >= _SHORTEST_SECRET), key=len, reverse=True)


def redact(text: str, secrets: Sequence[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, "***")
    return _without_source(_NAMED_SECRET.sub(r"\1***", without_credentials(text)))


def redact_json(value: Any, secrets: Sequence[str]) -> Any:
    if isinstance(value, dict):
        return {key: redact_json(item, secrets) for key, item in value.items()}
    if isinstance(value, list):
        return [redact_json(item, secrets) for item in value]
    return redact(value, secrets) if isinstance(value, str) else value


def _without_source(text: str) -> str:
    lines = _COLOUR.sub("", text).split("\n")
    kept: list[str] = []
    # Within a frame of a Python traceback, what its source lines start with.
    frame_indent = None
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        if frame_indent and not line.startswith(frame_indent):
            frame_indent = None
        is_marked = _CARET.fullmatch(line) or _CARET.fullmatch(following)
        is_quoted = _BESIDE_A_BAR.match(line) or ("\\n" in line and _ESCAPED_OUTPUT.fullmatch(line))
        if not (frame_indent or is_marked or is_quoted):
            kept.append(line)
        elif kept[-1:] != [_LEFT_OUT]:
            kept.append(_LEFT_OUT)
        if frame := _PYTHON_FRAME.match(line):
            frame_indent = frame[1] + " "
    return "\n".join(kept)
