"""Finds the compiles of `cuda_add_library` and `hip_add_library`, which CMake's file API lacks.

Those write a script for each source, and the API lists only the object that it makes.
"""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from kernelwright.base import process
from kernelwright.base.checks import Code
from kernelwright.base.errors import require_ok
from kernelwright.project.model import absolute

Target = Mapping[str, Any]
_RECORDER = Path(__file__).with_name("child") / "record_compiles.cmake"
_COMMAND = re.compile(r"^  COMMAND = (.* -D build_configuration:STRING=.* -P .*)", re.MULTILINE)


def read_commands(rules: str, cmake: str, limit: float) -> dict[Path, list[str]]:
    """For each object that a script in this build.ninja makes: its language, source and flags."""
    records, arguments = {}, []
    for command in _COMMAND.findall(rules):
        words = shlex.split(command.replace("$$", "$"))
        values = dict(word.split(":STRING=", 1) for word in words if ":STRING=" in word)
        made = Path(os.path.normpath(values.get("generated_file", "")))
        if made.suffix == ".o":
            script = words[words.index("-P") + 1]
            records[made] = Path(f"{script}.words")
            arguments += [script, values["build_configuration"]]
    if records:
        result = process.run([cmake, "-P", _RECORDER, "--", *arguments], limit=limit)
        what = "The commands of cuda_add_library or hip_add_library could not be read"
        fix = "Use `add_library`, with the language CUDA or HIP."
        require_ok(result, Code.SCRIPT_FAILED, what, fix)
    return {made: os.fsdecode(path.read_bytes()).splitlines() for made, path in records.items()}


def with_commands(target: Target, top: Path, commands: Mapping[Path, Sequence[str]]) -> Target:
    """The target as the API would describe it, had CMake compiled those sources itself."""
    sources, groups = list(target["sources"]), list(target.get("compileGroups", ()))
    for made in (absolute(top, each["path"]) for each in target["sources"]):
        if made in commands:
            language, source, *flags = commands[made]
            is_folder = re.compile(r"-I.").match
            fragment = shlex.join(flag for flag in flags if not is_folder(flag))
            sources.append({"path": source, "compileGroupIndex": len(groups)})
            groups.append(
                {
                    "language": language,
                    "includes": [{"path": flag[2:]} for flag in filter(is_folder, flags)],
                    "compileCommandFragments": [{"fragment": fragment}],
                }
            )
    return {**target, "sources": sources, "compileGroups": groups}
