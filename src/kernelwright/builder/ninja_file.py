"""Writes `build.ninja` and `compile_commands.json`."""

from __future__ import annotations

import json
import os
import shlex
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from kernelwright import process
from kernelwright.builder import line_tables
from kernelwright.builder.plan import Plan, Step
from kernelwright.files import digest, write_if_changed

WRAPPER = "kernelwright-compile"
COMPILE_COMMANDS = "compile_commands.json"
# A step's command travels as JSON in a response file. No shell ever reads it, and Ninja still
# rebuilds when it changes.
_RULE = """\
rule {name}
  command = ./guard $out.json
  rspfile = $out.json
  rspfile_content = $request
"""
_DEPENDENCIES = "  depfile = $out.d\n  deps = gcc\n"


def write_ninja_file(plan: Plan, steps: Sequence[Step], goals: Sequence[Step]) -> None:
    rules = [_RULE.format(name="compile") + _DEPENDENCIES, _RULE.format(name="link")]
    default = f"default {' '.join(step.output for step in goals)}\n"
    write_if_changed(
        plan.folder / "build.ninja",
        "\n".join([*rules, *(_edge(plan, step) for step in steps), default]),
    )
    write_script(plan.folder / "guard", process.GUARD)
    compiling = [f"PYTHONPATH={process.CHILD_PROGRAMS}", process.GUARD[0], "-S", "-m", "compiling"]
    write_script(plan.folder / "bin" / WRAPPER, ["env", *compiling])


def write_preambles(plan: Plan) -> None:
    """Write each preamble to a file. In the command, a change to it would cause a rebuild."""
    for step in plan.compiles:
        path = plan.folder / f"{step.output}.preamble"
        if step.source and step.source in plan.preambles:
            write_if_changed(path, json.dumps(asdict(plan.preambles[step.source])))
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


def _edge(plan: Plan, step: Step) -> str:
    compiles = step.source is not None
    request = {"argv": step.argv, "output": step.output, "log": step.log, "compiles": compiles}
    if step.source:
        # A new header can change what an #include finds, though no file that was read has changed.
        reached = sorted(map(plan.mirrored_names.__getitem__, plan.scan.reach(step.source.path)))
        is_device = step.source.on_device
        env = line_tables.variables(plan.target, step.argv, plan.links) if is_device else {}
        # ccache does not see the line tables, so its key must say whether there are any.
        key = digest(reached, *env)
        request["env"] = {**env, "CCACHE_NAMESPACE": os.environ.get("CCACHE_NAMESPACE", "") + key}
    if step.source in plan.preambles:
        # Nothing reads this key. It changes the command, so that --no-pch rebuilds this file.
        request["precompiled"] = True
    # Ninja cannot escape `|` or a newline. Such a source is still in the dependency file.
    inputs = " ".join(_escaped(name) for name in step.inputs if not set(name) & set("|\n"))
    return (
        f"build {step.output}: {'compile' if compiles else 'link'} {inputs}\n"
        f"  request = {json.dumps(request).replace('$', '$$')}\n"
    )


def _escaped(name: str) -> str:
    return name.replace("$", "$$").replace(" ", "$ ").replace(":", "$:")
