"""Learns how a setup.py calls CMake, by running its `build_ext` up to that call."""

from __future__ import annotations

import os
import shlex
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from .answers import Finished, answer
from .events import listeners

# Stands for setuptools' build folder in the answer, which must be the same on every run.
_BUILD_FOLDER = "<build>"
_QUERIES = ("--version", "-E", "--help")
_SET_BY_THE_SHELL = ("_", "PWD", "OLDPWD", "SHLVL")
# Taken before the script runs, to tell what it sets for CMake.
_INHERITED = {*os.environ.items()}
# Commands that go through a shell reach this script on PATH.
_RECORDER = """\
#!/bin/sh
case "$1" in {queries}) exec {real} "$@";; esac
[ -e {record} ] || printf '%s\\0' "$PWD" "$@" > {record}
[ -e {record}.env ] || env -0 > {record}.env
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
            folder, *arguments = _words(record, scratch)
            variables = (
                word.partition("=")[::2] for word in _words(Path(f"{record}.env"), scratch)
            )
            env = {
                name: value
                for name, value in variables
                if (name, value) not in _INHERITED and name not in ("PATH", *_SET_BY_THE_SHELL)
            }
            answer({"kind": "cmake", "cwd": folder, "arguments": arguments, "env": env})


def _words(record: Path, scratch: str) -> list[str]:
    return os.fsdecode(record.read_bytes()).replace(scratch, _BUILD_FOLDER).split("\0")[:-1]


def _write_words(record: Path, words: Iterable[Any]) -> None:
    record.write_bytes(b"".join(os.fsencode(word) + b"\0" for word in words))


def _record_calls(record: Path) -> None:
    recorder = record.with_name("bin") / "cmake"
    recorder.parent.mkdir()
    real = shlex.quote(shutil.which("cmake") or "/bin/false")
    names = {"queries": "|".join(_QUERIES), "real": real, "record": shlex.quote(str(record))}
    recorder.write_bytes(os.fsencode(_RECORDER.format(**names)))
    recorder.chmod(0o755)
    os.environ["PATH"] = os.pathsep.join([str(recorder.parent), *os.get_exec_path()])

    # A command that is a list may name CMake by its full path.
    def record_call(kind: str, arguments: tuple[Any, ...]) -> None:
        if kind == "popen" and Path(os.fsdecode(arguments[0])).name == "cmake":
            _, (_, *words), folder, env = arguments
            if words and words[0] not in _QUERIES:
                _write_words(record, (Path(folder or ".").absolute(), *words))
                variables = (map(os.fsdecode, pair) for pair in (env or os.environ).items())
                _write_words(Path(f"{record}.env"), map("=".join, variables))
                raise Finished

    listeners.append(record_call)


def _run_build_ext(options: dict[str, Any], scratch: str) -> None:
    import setuptools

    keys = ("name", "version", "ext_modules", "cmdclass", "package_dir")
    distribution = setuptools.Distribution({key: options[key] for key in keys if key in options})
    command = distribution.get_command_obj("build_ext")
    command.build_temp, command.build_lib = f"{scratch}/temp", f"{scratch}/lib"
    command.ensure_finalized()
    command.run()
