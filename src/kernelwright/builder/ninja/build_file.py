"""Writes `build.ninja` and `compile_commands.json`."""

from __future__ import annotations

import json
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from kernelwright.base import process
from kernelwright.base.files import write_if_changed
from kernelwright.builder.folders import COMPILE_COMMANDS
from kernelwright.builder.pch.wrapper import WRAPPER, WRAPPER_COMMAND
from kernelwright.builder.plan import Plan, Step

# A step's command travels as JSON in a response file, so no shell ever reads it.
_RULE = """\
rule step
  command = ./guard $out.json
  rspfile = $out.json
  rspfile_content = $request
"""


def write_ninja_file(plan: Plan, steps: Mapping[Step, Mapping[str, str]]) -> None:
    """Write the steps that must run, each with its variables. The ledger decides which those are."""
    edges = (_edge(step, variables) for step, variables in steps.items())
    write_if_changed(plan.folder / "build.ninja", "\n".join([_RULE, *edges]))
    write_script(plan.folder / "guard", process.GUARD)
    write_script(plan.folder / "bin" / WRAPPER, WRAPPER_COMMAND)


def write_script(path: Path, argv: Sequence[str]) -> None:
    write_if_changed(path, f'#!/bin/sh\nexec {shlex.join(argv)} "$@"\n')
    path.chmod(0o755)


def write_compile_commands(plan: Plan) -> None:
    """The commands as they run, each filed under the user's own source for editors to find."""
    entries = [
        {
            "directory": str(plan.folder),
            "file": str(step.source.path),
            "arguments": step.argv,
            "output": step.output,
        }
        for step in plan.compiles
        if step.source
    ]
    write_if_changed(plan.folder / COMPILE_COMMANDS, json.dumps(entries))


def _edge(step: Step, variables: Mapping[str, str]) -> str:
    compiles = step.source is not None
    request = {"argv": step.argv, "output": step.output, "log": step.log, "compiles": compiles}
    text = json.dumps({**request, "env": variables}).replace("$", "$$")
    # Only a link waits for other steps. The names of objects need no escaping.
    inputs = "" if compiles else " ".join(step.inputs)
    return f"build {step.output}: step {inputs}\n  request = {text}\n"
