"""Prepares a call of torch's own loader, in a folder apart from the user's files."""

from __future__ import annotations

import os
import shlex
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from kernelwright.base import process
from kernelwright.base.cache import without_shell_characters
from kernelwright.base.files import link, remove, write_atomically
from kernelwright.builder.commands import link_flags, search_path
from kernelwright.builder.plan import Plan
from kernelwright.builder.target import Target
from kernelwright.cpp.listings import Listings, headers_among, name_of
from kernelwright.project.model import Source, absolute
from kernelwright.toolchain import archs
from kernelwright.toolchain.host import find_ninja

TORCH_LOAD = Path(__file__).with_name("child") / "torch_load.py"


@contextmanager
def loader_command(
    request: Mapping[str, Any], folder: Path, target: Target, jobs: int
) -> Iterator[tuple[list[str], process.Environment]]:
    """Yield the command and its variables. The caller must have locked `folder`.

    torch's own lock file there can then only be left over from a killed build, so it is removed.
    """
    assert target.torch
    folder.mkdir(parents=True, exist_ok=True)
    remove(folder / "lock")
    variables = {
        **target.toolchain.env,
        "PATH": os.pathsep.join([*os.get_exec_path(), str(Path(find_ninja()).parent)]),
        "MAX_JOBS": str(jobs),
    }
    if target.archs:
        variables[target.backend.arch_variable] = archs.as_variable(target.archs)
    arguments = {**request["arguments"], "build_directory": without_shell_characters(folder)}
    request = {**request, "arguments": arguments}
    try:
        yield process.child_command(target.torch.python, TORCH_LOAD, request), variables
    finally:
        remove(folder / "lock")


def copy_sources(plan: Plan) -> Path:
    """Make a fresh copy of the sources: torch's hipify writes beside them, and its build misses edits.

    No link may lead from here to an original, so every header that a macro could name is copied.
    """
    home, scan = plan.folder / "torch-loader", plan.scan
    remove(home)
    originals, base = scan.originals, _base(plan)
    beside = {str(Path(file).parent) for file in scan.with_computed_includes}
    possible = (
        originals.file(folder, name_of(entry))
        for folder in ({*beside, *scan.folders.values()} if beside else ())
        for entry in headers_among(Listings().under(folder))
    )

    def copy_of(path: str) -> Path:
        return home / "src" / os.path.relpath(path, base)

    for file in {*scan.includes, *filter(None, possible)}:
        if Path(originals.real(file)).is_relative_to(base):
            write_atomically(copy_of(originals.real(file)), originals.text(file))
    for file in map(originals.real, scan.embedded):
        copy_of(file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy_of(file))
    for folder in scan.folders.values():
        copy_of(folder).mkdir(parents=True, exist_ok=True)
    for path, target in originals.links.items():
        if Path(path).is_relative_to(base) and Path(target).is_relative_to(base):
            link(copy_of(path), os.path.relpath(target, Path(path).parent))
    return home


def load_arguments(plan: Plan, home: Path, sources: Sequence[Source]) -> dict[str, Any]:
    extension, scan = plan.extension, plan.scan
    top, base = without_shell_characters(home) / "src", _base(plan)

    def copied(path: Path) -> str:
        place = scan.folders.get(path) or scan.originals.place(path)
        is_copied = path in scan.folders or place in scan.includes
        return str(top / os.path.relpath(place, base) if is_copied else path)

    def flags_of(on_device: bool) -> list[str]:
        # `load` has one set of flags for each kind of source, and hands them to a shell.
        sets = dict.fromkeys(s.flags for s in extension.sources if s.on_device == on_device)
        merged = (flag for each in sets for flag in each)
        return _quoted(
            search_path.map_paths(merged, lambda _, name: copied(absolute(extension.root, name)))
        )

    return {
        "name": extension.name,
        "sources": [copied(source.path) for source in sources],
        "extra_cflags": flags_of(on_device=False),
        "extra_cuda_cflags": flags_of(on_device=True),
        "extra_ldflags": _quoted(link_flags.own_link_flags(extension)),
        "extra_include_paths": [copied(folder) for folder in extension.includes],
        "with_cuda": plan.target.backend.is_gpu,
        "is_python_module": False,
    }


def _base(plan: Plan) -> str:
    """The folder that holds all that is copied."""
    scan = plan.scan
    copied = (*scan.includes, *scan.embedded)
    files = (path for file in copied for path in (file, scan.originals.real(file)))
    return os.path.commonpath([scan.root, *scan.folders.values(), *files])


def _quoted(words: Sequence[str]) -> list[str]:
    return [shlex.quote(word).replace("$", "$$") for word in words]
