"""build.sources: shows the project as it was understood."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from kernelwright.base.checks import Check, Code, Finding, problem
from kernelwright.base.text import read_if_present
from kernelwright.builder.plan import missing_sources
from kernelwright.building.jobs import no_sources, project_checks
from kernelwright.context import auto
from kernelwright.context.model import Context
from kernelwright.context.projects import read_project
from kernelwright.diagnose.submodules import FETCH_SUBMODULES, empty_submodules
from kernelwright.project import only
from kernelwright.project.model import Extension, Project
from kernelwright.project.python_kernels import Compiler
from kernelwright.registry.declare import stage
from kernelwright.registry.options import ARCH, ONLY, SCRIPT, TOOLCHAIN


@stage("build.sources", options=(*TOOLCHAIN, SCRIPT, ONLY, ARCH), part_of="doctor", order=60)
def sources(context: Context) -> Iterator[Check]:
    """Show the project as it was understood."""
    backend = auto.main_backend(context)
    project = read_project(context, backend)
    yield from project_checks("build.sources", project)
    only.require_matches(context.settings.only, [project])
    for whole in project.extensions:
        extension = replace(whole, sources=only.chosen_sources(whole, context.settings.only))
        if whole.sources and not extension.sources:
            continue
        count = f"{len(extension.sources)} sources for {backend}, read from {project.origin}"
        empty = empty_submodules(extension.root)
        findings = [
            _blame_submodule(finding, extension.root / finding.location, extension, empty)
            for finding in missing_sources(extension)
        ]
        if findings:
            count += f"; {len(findings)} missing"
        elif not extension.sources:
            findings = [no_sources(extension, backend)]
        yield Check(
            f"build.sources:{extension.name}",
            "fail" if findings else "pass",
            count,
            tuple(findings),
            details=tuple(_describe(extension)),
            data={
                "origin": project.origin,
                "sources": [extension.label(source.path) for source in extension.sources],
            },
        )
        yield from _missing_include_folders(extension, empty)
    if project.python_only or (
        context.python_kernels.are_written_out and not context.settings.only
    ):
        yield _python_kernels(context, project)


def _python_kernels(context: Context, project: Project) -> Check:
    found = [
        (str(path.relative_to(context.root)), compiler.value)
        for compiler in Compiler
        for path in context.python_kernels.files_using(compiler)
    ]
    names = list(dict.fromkeys(name for name, _ in found))
    summary = f"{len(names)} Python files with kernels that are compiled when they are launched"
    if project.python_only:
        summary = f"no extension, read from {project.origin}; {summary}"
    details = tuple(f"{name} ({compiler})" for name, compiler in found)
    data = {"origin": project.origin, "sources": names}
    return Check("build.sources:python", "pass", summary, details=details, data=data)


def _missing_include_folders(extension: Extension, empty: Sequence[Path]) -> Iterator[Check]:
    for folder in extension.includes:
        is_generated = any(folder in path.parents for path in extension.generated)
        if (folder in empty or not folder.is_dir()) and not is_generated:
            state = "is empty" if folder.is_dir() else "does not exist"
            cause = f"The include folder {extension.label(folder)} {state}."
            finding = Finding(Code.MISSING_HEADER, cause, "Create it, or correct its name.")
            finding = _blame_submodule(finding, folder, extension, empty)
            yield problem(f"build.sources:{extension.label(folder)}", [finding], "warn")


def _blame_submodule(
    finding: Finding, path: Path, extension: Extension, empty: Sequence[Path]
) -> Finding:
    submodule = next(filter(path.is_relative_to, empty), None)
    if submodule is None:
        return finding
    cause = f"{finding.cause} The submodule {extension.label(submodule)} is not checked out."
    return replace(finding, cause=cause, fix=FETCH_SUBMODULES)


def _describe(extension: Extension) -> Iterator[str]:
    for source in extension.sources:
        lines = len(
            (extension.generated.get(source.path) or read_if_present(source.path)).splitlines()
        )
        kind = "device" if source.on_device else "host"
        flags = f": {' '.join(source.flags)}" if source.flags else ""
        yield f"{extension.label(source.path)} ({kind}, {lines} lines){flags}"
    for title, values in (
        ("include", [extension.label(folder) for folder in extension.includes]),
        ("link", extension.link_flags),
        ("targets", extension.archs),
        ("generated", [extension.label(path) for path in extension.generated]),
    ):
        if values:
            yield f"{title}: {' '.join(values)}"
