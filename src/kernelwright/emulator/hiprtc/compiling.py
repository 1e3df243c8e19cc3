"""Compiles one program for the stand-in of hipRTC, which starts this one.

The program is JSON on standard input. The answer's fields are apart by null bytes: hipRTC's status,
the log, the lowered name of each name expression, and the code. If hipRTC could not be asked, the
answer is only the reason.
"""

from __future__ import annotations

import json
import os
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernelwright.base import process
from kernelwright.base.cache import cache_of
from kernelwright.base.files import write_atomically
from kernelwright.base.stamps import digest
from kernelwright.base.typed_json import convert, to_json
from kernelwright.toolchain.model import Toolchain

LINK_NAME = "libhiprtc.so"
# The cache of the sources, which the line tables name.
SOURCES = "hiprtc"
_CHILD = Path(__file__).with_name("child") / "call_hiprtc.py"
_NAMES_A_TARGET = ("--offload-arch=", "--gpu-architecture=")
_MAX_NAME_LENGTH = 60


@dataclass(frozen=True)
class Compiler:
    library: Path
    dynamic_linker: tuple[str, ...]
    env: dict[str, str]
    target: str
    sources: Path


def command(toolchain: Toolchain, target: str) -> list[str]:
    """Empty if the toolchain has no hipRTC."""
    libraries = (folder / LINK_NAME for folder in toolchain.library_dirs)
    library = next(filter(Path.exists, libraries), None)
    if library is None:
        return []
    # An installation's hipRTC finds its compiler, comgr, beside it.
    env = {**toolchain.env, "LD_LIBRARY_PATH": str(library.parent), "AMD_COMGR_CACHE": "0"}
    compiler = Compiler(library, toolchain.dynamic_linker, env, target, cache_of(SOURCES))
    return [*process.own_module_command(__name__), to_json(compiler)]


def main() -> None:
    compiler = convert(json.loads(sys.argv[1]), Compiler)
    program = json.loads(sys.stdin.buffer.read().decode(errors="surrogateescape"))
    try:
        compiler.sources.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=compiler.sources) as folder:
            answer = _compile(program, compiler, Path(folder))
    except OSError as error:
        answer = _encoded(str(error))
    sys.stdout.buffer.write(answer)


def _compile(program: dict[str, Any], compiler: Compiler, folder: Path) -> bytes:
    files = [program["source"], *program["headers"]]
    kept = [_keep(file["name"], file["text"], compiler.sources) for file in files]
    for file, path in zip(files, kept, strict=True):
        file["text"] = _line_directive(path) + file["text"].removeprefix("\ufeff")
    options = _options(program["options"], compiler.target)
    request = {**program, "options": options, "library": str(compiler.library)}
    (folder / "program.json").write_text(json.dumps(request))
    # Not by a link, from which the dynamic linker would look for Python's own libraries.
    python, *arguments = process.child_command(Path(sys.executable).resolve(), _CHILD, str(folder))
    argv = [*compiler.dynamic_linker, python, "-I", "-S", *arguments]
    env = {**compiler.env, "TMPDIR": str(folder)}
    result = process.run(argv, limit=process.Limits().compile, env=env)
    if not result.ok:
        return _encoded(result.last_line or result.ending)
    answer = json.loads((folder / "answer.json").read_bytes())
    log = answer["log"].replace("\0", "")
    for path in kept:
        log = log.replace(f"{path.parent}/", "")
    fields = map(_encoded, [str(answer["status"]), log, *answer["names"]])
    return b"\0".join([*fields, (folder / "code").read_bytes()])


def _keep(name: str, text: str, cache: Path) -> Path:
    """A file with this text that outlasts the compile, whose own copy hipRTC removes."""
    path = (
        cache / digest(text) / (name.replace("/", "_").lstrip(".")[-_MAX_NAME_LENGTH:] or "source")
    )
    write_atomically(path, text)
    return path


def _line_directive(path: Path) -> str:
    escaped = "".join(f"\\{byte:03o}" for byte in os.fsencode(path))
    return f'#line 1 "{escaped}"\n'


def _options(given: Sequence[str], target: str) -> list[str]:
    """With no target, hipRTC would ask the real HIP for a GPU. Line tables change no instruction."""
    has_target = any(option.startswith(_NAMES_A_TARGET) for option in given)
    return [*([] if has_target else [f"--offload-arch={target}"]), *given, "-gline-tables-only"]


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
