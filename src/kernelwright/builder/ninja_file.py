"""Writes `build.ninja` and `compile_commands.json`."""

from __future__ import annotations

import json
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from kernelwright.base import process
from kernelwright.base.files import write_if_changed
from kernelwright.builder.folders import COMPILE_COMMANDS
from kernelwright.builder.pch.preambles import Preamble
from kernelwright.builder.plan import Plan, Step
from kernelwright.project.model import Source

WRAPPER = "kernelwright-compile"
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
    compiling = [
        f"PYTHONPATH={Path(__file__).with_name('pch') / 'child'}",
        process.GUARD[0],
        "-S",
        "-m",
        "compiling",
    ]
    write_script(plan.folder / "bin" / WRAPPER, ["env", *compiling])


def write_preambles(
    plan: Plan, steps: Sequence[Step], preambles: Mapping[Source, Preamble]
) -> None:
    """Write each preamble to a file. In the command, it would be a part of ccache's key."""
    for step in steps:
        path = plan.folder / f"{step.output}.preamble"
        if step.source and step.source in preambles:
            write_if_changed(path, json.dumps(asdict(preambles[step.source])))
        else:
            path.unlink(missing_ok=True)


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
