"""Runs torch's own loader under a time limit, in a folder where it can do no harm."""

from __future__ import annotations

import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from kernelwright import process
from kernelwright.builder import flags, includes
from kernelwright.builder.plan import Plan
from kernelwright.builder.target import Target
from kernelwright.files import remove, without_shell_characters, write_atomically
from kernelwright.machine.system import default_jobs
from kernelwright.project.model import Source, absolute
from kernelwright.results import Result
from kernelwright.settings import Settings
from kernelwright.toolchain import archs
from kernelwright.toolchain.host import find_ninja


def run_loader(
    request: Mapping[str, Any],
    folder: Path,
    target: Target,
    settings: Settings,
    env: process.Environment,
) -> Result:
    """`folder` must be this process's alone, which makes any lock in it a leftover."""
    folder.mkdir(parents=True, exist_ok=True)
    remove(folder / "lock")
    variables = {
        **target.toolchain.env,
        **env,
        "PATH": os.pathsep.join([*os.get_exec_path(), str(Path(find_ninja()).parent)]),
        "MAX_JOBS": str(settings.jobs or default_jobs()),
    }
    if target.archs:
        variables[archs.VARIABLES[target.backend]] = archs.as_variable(target.archs)
    arguments = {**request["arguments"], "build_directory": without_shell_characters(folder)}
    command = process.child_command(
        settings.python, "torch_load", {**request, "arguments": arguments}
    )
    try:
        return process.run(
            command,
            limit=settings.compile_limit,
            cwd=folder,
            env=variables,
            log=folder / "load.log",
        )
    finally:
        remove(folder / "lock")


def copy_sources(plan: Plan) -> Path:
    """A fresh, untranslated copy: torch's hipify writes beside it, and tracks no HIP header."""
    home = plan.folder / "torch-loader"
    remove(home)
    for path, text in plan.scan.texts.items():
        write_atomically(home / plan.mirror.name(path), text)
    return home


def load_arguments(plan: Plan, home: Path, sources: Sequence[Source]) -> dict[str, Any]:
    extension, plain_home = plan.extension, without_shell_characters(home)

    def copied(path: Path) -> str:
        is_copied = path.is_relative_to(plan.mirror.base)
        return str(plain_home / plan.mirror.name(path) if is_copied else path)

    def flags_of(on_device: bool) -> list[str]:
        # `load` has one set of flags for each kind of source, and hands them to a shell.
        sets = dict.fromkeys(s.flags for s in extension.sources if s.on_device == on_device)
        merged = (flag for each in sets for flag in each)
        return _quoted(
            includes.map_paths(merged, lambda _, name: copied(absolute(extension.root, name)))
        )

    return {
        "name": extension.name,
        "sources": [copied(source.path) for source in sources],
        "extra_cflags": flags_of(on_device=False),
        "extra_cuda_cflags": flags_of(on_device=True),
        "extra_ldflags": _quoted(flags.own_link_flags(extension)),
        "extra_include_paths": [copied(folder) for folder in extension.includes],
        "with_cuda": plan.target.backend != "cpu",
        "is_python_module": False,
    }


def _quoted(words: Sequence[str]) -> list[str]:
    return [shlex.quote(word).replace("$", "$$") for word in words]
