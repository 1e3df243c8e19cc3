"""Learns how a setup.py calls CMake, by running its `build_ext` up to that call."""

from __future__ import annotations

import os
import shlex
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from .answers import Finished, answer

# Stands for setuptools' build folder in the answer, which must be the same on every run.
_BUILD_FOLDER = "<build>"
_QUERIES = ("--version", "-E", "--help")
# Commands that go through a shell reach this script on PATH.
_RECORDER = """\
#!/bin/sh
case "$1" in {queries}) exec {real} "$@";; esac
[ -e {record} ] || printf '%s\\0' "$PWD" "$@" > {record}
exit 1
"""


def report_cmake_call(options: dict[str, Any]) -> None:
    """`options` are those of `setup`. Nothing is reported if it never calls CMake."""
    with TemporaryDirectory() as scratch:
        record = Path(scratch, "call")
        _record_calls(record)
        # The recorded call fails or raises, and each script reports that in its own way.
        with suppress(Exception, SystemExit, Finished):
            _run_build_ext(options, scratch)
        if record.exists():
            text = os.fsdecode(record.read_bytes()).replace(scratch, _BUILD_FOLDER)
            folder, *arguments = text.split("\0")[:-1]
            answer({"kind": "cmake", "cwd": folder, "arguments": arguments})


def _record_calls(record: Path) -> None:
    recorder = record.with_name("bin") / "cmake"
    recorder.parent.mkdir()
    real = shlex.quote(shutil.which("cmake") or "/bin/false")
    names = {"queries": "|".join(_QUERIES), "real": real, "record": shlex.quote(str(record))}
    recorder.write_bytes(os.fsencode(_RECORDER.format(**names)))
    recorder.chmod(0o755)
    os.environ["PATH"] = os.pathsep.join([str(recorder.parent), *os.get_exec_path()])

    # A command that is a list may name CMake by its full path.
    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "subprocess.Popen" and Path(os.fsdecode(arguments[0])).name == "cmake":
            _, (_, *words), folder, _ = arguments
            if words and words[0] not in _QUERIES:
                call = (Path(folder or ".").absolute(), *words)
                record.write_bytes(b"".join(os.fsencode(word) + b"\0" for word in call))
                raise Finished

    sys.addaudithook(audit)


def _run_build_ext(options: dict[str, Any], scratch: str) -> None:
    import setuptools

    keys = ("name", "version", "ext_modules", "cmdclass", "package_dir")
    distribution = setuptools.Distribution({key: options[key] for key in keys if key in options})
    command = distribution.get_command_obj("build_ext")
    command.build_temp, command.build_lib = f"{scratch}/temp", f"{scratch}/lib"
    command.ensure_finalized()
    command.run()
