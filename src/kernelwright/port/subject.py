"""Gathers what the porting rules look at: the project's files, torch's facts and ROCm's."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from kernelwright.base.checks import Code, Finding
from kernelwright.base.choices import one_of
from kernelwright.base.errors import Failure, NoProject
from kernelwright.base.program import PROGRAM
from kernelwright.base.text import read_text
from kernelwright.builder.hipify.translate import renames_of
from kernelwright.builder.mirror import includes
from kernelwright.context import seen_loads
from kernelwright.context.archs import named_archs
from kernelwright.context.copies import as_originals
from kernelwright.context.model import Context
from kernelwright.context.projects import read_project, run_script
from kernelwright.knowledge.backends import CUDA, ROCM, Backend
from kernelwright.port.model import NEWEST_HIP, NEWEST_TORCH, Platform
from kernelwright.port.rule_pages import all_rules
from kernelwright.port.scan import Subject
from kernelwright.port.scripts.port import Ported, port_scripts
from kernelwright.port.tree import MAX_BYTES, Tree
from kernelwright.project.model import SOURCE_SUFFIXES, Extension, Project, Source, identifier
from kernelwright.project.script_run import ScriptRun, Trial
from kernelwright.project.sources import is_hipify_output, own_files
from kernelwright.toolchain import archs
from kernelwright.toolchain.hip_names import hip_declares
from kernelwright.toolchain.model import Toolchain


def subject_of(
    context: Context,
    extensions: Sequence[Extension],
    targets: Sequence[str],
    tree: Tree | None = None,
) -> Subject:
    """`tree` may hold edits that have been made already."""
    torch, toolchain = context.torch_if_usable(), _rocm_if_installed(context)
    platform = Platform(
        archs=tuple(targets),
        hip=toolchain.release if toolchain else context.settings.rocm or NEWEST_HIP,
        torch=torch.release if torch else NEWEST_TORCH,
        renames=renames_of(torch, context.limits.probe) if torch else None,
        hip_declares=lambda name: (
            hip_declares(toolchain.root / "include", name) if toolchain else None
        ),
        torch_has_header=lambda name: bool(torch and os.path.lexists(torch.include / name)),
    )
    installations = [*([torch.folder] if torch else ()), *([toolchain.root] if toolchain else ())]
    generated = {
        path.resolve(): text for each in extensions for path, text in each.generated.items()
    }
    tree = replace(tree or _tree_of(context), installations=installations, generated=generated)
    return Subject(tree, platform, extensions)


def _tree_of(context: Context) -> Tree:
    names, where = context.settings.config.ignore, "An item of tool.kernelwright.ignore"
    ignored = frozenset(one_of(name.lower(), {*all_rules(), *Code}, where) for name in names)
    return Tree(context.root.resolve(), ignored)


def ported_scripts(context: Context) -> tuple[Ported, Project]:
    """The build scripts with their edits, and the project as they then describe it."""

    def try_script(script: Path, backend: Backend, trial: Trial) -> ScriptRun:
        return run_script(replace(context, trial=trial), script, backend, True)

    torch, project = context.torch_if_usable(), project_to_port(replace(context, trial=Trial()))
    release = torch.release if torch else NEWEST_TORCH
    scripts = build_scripts(context.root)
    main = _main_script(context, project, scripts)
    ported = port_scripts(_tree_of(context), main, scripts, release, try_script)
    if ported.main_edits:
        project = project_to_port(replace(context, trial=Trial(ported.main_edits)))
    return ported, project


def _main_script(context: Context, project: Project, scripts: Sequence[Path]) -> Path | None:
    """The script that describes the project, or that failed to and may once it is edited."""
    if project.script:
        return project.script.path
    script = context.settings.script or context.root / "setup.py"
    has_failed = any(each.code == Code.PASSED_OVER for each in project.warnings)
    return script if has_failed and script.resolve() in scripts else None


def targets_of(context: Context, project: Project) -> tuple[str, ...]:
    own = [arch for extension in project.extensions for arch in extension.archs]
    named = named_archs(
        ROCM, context.settings.archs, [a for a in own if archs.backend_of(a) is ROCM]
    )
    is_named = named and [name.lower() for name in named[0]] != ["native"]
    return archs.canonical(ROCM, *named) if named and is_named else ROCM.default_archs


def project_to_port(context: Context) -> Project:
    """The project as it is described, with what its tests were seen to load, at its own files."""
    seen = list(map(as_originals, seen_loads.extensions(context)))
    try:
        project = _described(context)
    except NoProject:
        if not seen:
            raise
        project = Project("", (), is_guess=True)
    described = tuple(map(as_originals, project.extensions))
    if not seen:
        return replace(project, extensions=described)
    origin = "the loads that test.run saw"
    if project.is_guess and not (described := tuple(_not_loaded(described, seen))):
        return Project(origin, tuple(seen))
    names = {each.name for each in described}
    extensions = (*described, *(each for each in seen if each.name not in names))
    return replace(project, origin=f"{project.origin} and {origin}", extensions=extensions)


def _not_loaded(guessed: Sequence[Extension], seen: Sequence[Extension]) -> Iterator[Extension]:
    """The tests may have left some modules unloaded, so the other sources are still scanned."""
    reached = {file for each in seen for file in includes.scan(each).includes}
    for each in guessed:
        if rest := tuple(s for s in each.sources if os.path.realpath(s.path) not in reached):
            yield replace(each, name=f"{each.name}_rest", sources=rest)


def _described(context: Context) -> Project:
    """The project as it builds for ROCm, or else for CUDA, or else all the sources in its folder."""
    try:
        project = read_project(context, ROCM)
        return project if project.has_device_code else _with_kernels(context) or project
    except (Failure, NoProject) as error:
        why = error.finding.cause if isinstance(error, Failure) else "No file describes its build."
        paths = [path for path in _own_files(context.root) if not is_hipify_output(path)]
        sources = tuple(Source(path) for path in paths if path.suffix in SOURCE_SUFFIXES)
        if not sources:
            raise
    headers = (path.parent for path in paths if path.suffix in (".h", ".cuh", ".hpp"))
    above = (
        f for folder in headers for f in (folder, *folder.parents) if f.is_relative_to(context.root)
    )
    extension = Extension(
        identifier(context.root.name), context.root, sources, tuple(dict.fromkeys(above))
    )
    cause = f"{why} So all the sources in the folder were scanned, without the project's flags."
    fix = (
        "To scan only what is built, name it in `sources` under [tool.kernelwright]. "
        f"If it is loaded at run time, run `{PROGRAM} test.run` first."
    )
    warning = Finding(Code.PASSED_OVER, cause, fix)
    return Project("its folder", (extension,), warnings=(warning,), is_guess=True)


def build_scripts(root: Path) -> list[Path]:
    """The Python files that use torch's extension builder, or pass its options to a wrapper."""
    scripts = (p for p in _own_files(root) if p.suffix == ".py" and p.stat().st_size < MAX_BYTES)
    found = []
    for path in scripts:
        with suppress(OSError):
            if re.search("cpp_extension|extra_cuda_cflags", read_text(path)):
                found.append(path.resolve())
    return list(dict.fromkeys(found))


def _with_kernels(context: Context) -> Project | None:
    with suppress(Failure, NoProject):
        project = read_project(context, CUDA)
        return project if project.has_device_code else None
    return None


def _own_files(root: Path) -> Iterator[Path]:
    """Not those in hidden folders, builds, environments and bundled projects."""
    tree = Tree(root)
    return (p for p in own_files(root) if not tree.is_bundled(p) and os.path.isfile(p))  # noqa: PTH113


def _rocm_if_installed(context: Context) -> Toolchain | None:
    with suppress(Failure):
        return context.toolchain(ROCM)
    return None
