"""build.sources: shows the project as it was understood."""

from __future__ import annotations

from collections.abc import Iterator

from kernelwright.builder.plan import missing_sources
from kernelwright.checks import Check, Code, Finding, problem
from kernelwright.files import read_if_present
from kernelwright.project.model import Extension
from kernelwright.registry.declare import stage
from kernelwright.registry.options import ARCH, TOOLCHAIN
from kernelwright.workflow import auto
from kernelwright.workflow.jobs import no_sources, project_checks
from kernelwright.workflow.run import Run


@stage("build.sources", options=(*TOOLCHAIN, ARCH), part_of="doctor", order=60)
def sources(run: Run) -> Iterator[Check]:
    """Show the project as it was understood."""
    backend = auto.main_backend(run)
    project = run.read_project(backend)
    yield from project_checks("build.sources", project)
    for extension in project.extensions:
        count = f"{len(extension.sources)} sources for {backend}, read from {project.origin}"
        findings = missing_sources(extension)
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
        yield from _missing_include_folders(extension)


def _missing_include_folders(extension: Extension) -> Iterator[Check]:
    for folder in extension.includes:
        is_generated = any(folder in path.parents for path in extension.generated)
        if not folder.is_dir() and not is_generated:
            cause = f"The include folder {extension.label(folder)} does not exist."
            finding = Finding(Code.MISSING_HEADER, cause, "Create it, or fetch the submodule.")
            yield problem(f"build.sources:{extension.label(folder)}", [finding], "warn")


def _describe(extension: Extension) -> Iterator[str]:
    for source in extension.sources:
        lines = len(read_if_present(source.path).splitlines())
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
