"""Compiles one program with the real hipRTC. Its request is a folder, where its answer goes too.

The folder has `program.json`. It gets `code` and `answer.json`.
"""

from __future__ import annotations

import ctypes
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any


def encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def array_of(texts: Sequence[str]) -> Any:
    return (ctypes.c_char_p * len(texts))(*map(encoded, texts))


def read(hiprtc: ctypes.CDLL, handle: ctypes.c_void_p, part: str) -> bytes:
    size = ctypes.c_size_t()
    hiprtc[f"hiprtcGet{part}Size"](handle, ctypes.byref(size))
    content = ctypes.create_string_buffer(size.value)
    hiprtc[f"hiprtcGet{part}"](handle, content)
    return content.raw


def lowered_name(hiprtc: ctypes.CDLL, handle: ctypes.c_void_p, expression: str) -> str:
    name = ctypes.c_char_p()
    hiprtc.hiprtcGetLoweredName(handle, encoded(expression), ctypes.byref(name))
    return (name.value or b"").decode(errors="surrogateescape")


def main(folder: Path) -> None:
    program = json.loads((folder / "program.json").read_bytes())
    hiprtc, handle = ctypes.CDLL(program["library"]), ctypes.c_void_p()
    source, options = program["source"], program["options"]
    texts, names = ([header[key] for header in program["headers"]] for key in ("text", "name"))
    status = hiprtc.hiprtcCreateProgram(
        ctypes.byref(handle),
        *(encoded(source["text"]), encoded(source["name"])),
        *(len(names), array_of(texts), array_of(names)),
    )
    if status:
        sys.exit(f"hiprtcCreateProgram failed with {status}")
    for expression in program["expressions"]:
        hiprtc.hiprtcAddNameExpression(handle, encoded(expression))
    answer = {
        "status": hiprtc.hiprtcCompileProgram(handle, len(options), array_of(options)),
        "log": read(hiprtc, handle, "ProgramLog").decode(errors="surrogateescape"),
        "names": [lowered_name(hiprtc, handle, each) for each in program["expressions"]],
    }
    (folder / "code").write_bytes(read(hiprtc, handle, "Code"))
    (folder / "answer.json").write_text(json.dumps(answer))


if __name__ == "__main__":
    main(Path(json.loads(sys.argv[1])))
