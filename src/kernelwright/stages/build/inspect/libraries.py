"""Chooses the libraries that build.inspect shows, and which of their targets."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from kernelwright.base.checks import Check, Code, Finding, problem
from kernelwright.base.errors import Failure, UsageError
from kernelwright.base.program import PROGRAM
from kernelwright.base.user_paths import existing_file
from kernelwright.binary import wheel
from kernelwright.binary.device_code import read_device_code
from kernelwright.builder.manifest import Manifest, built_libraries, is_published
from kernelwright.building.jobs import no_extension
from kernelwright.context.archs import choose_archs
from kernelwright.context.auto import preferred_backend
from kernelwright.context.model import Context
from kernelwright.context.projects import python_only_project
from kernelwright.knowledge.backends import BACKENDS, ROCM
from kernelwright.toolchain import archs


@dataclass(frozen=True)
class Inspected:
    """A library to inspect."""

    id: str
    path: Path
    # The file that the user has: the library itself, or the wheel that it was unpacked from.
    artifact: Path
    cross: bool = False
    is_withdrawn: bool = False
    # The targets to show. Empty for all.
    archs: tuple[str, ...] = ()


def wanted_archs(context: Context, names: Sequence[str]) -> tuple[str, ...]:
    backend = preferred_backend(context, names)
    if not backend.is_gpu:
        raise UsageError(f"--arch names GPU targets, so it cannot go with --backend {backend}.")
    try:
        return choose_archs(context, backend, (names, "--arch"))
    except Failure as failure:
        finding = failure.finding
        if finding.code != Code.ARCH_UNKNOWN:
            raise
        advice = f"Name targets such as {backend.arch_examples}."
        raise UsageError(f"{finding.cause} {advice}", code=finding.code) from None


def in_file(library: Path, folder: Path, wanted: Sequence[str]) -> Iterator[Inspected | Check]:
    """The library, or those in a wheel, that have a wanted target; and a failure for any missing."""
    file = existing_file(library, "--library")
    held: set[str] = set()
    for path in wheel.unpack_libraries(file, folder) if wheel.is_wheel(file) else [file]:
        check_id = f"build.inspect:{path.name if path == file else path.relative_to(folder)}"
        own = read_device_code(path).archs if wanted else ()
        held.update(own)
        shown = tuple(arch for each in wanted for arch in archs.serving(own, each))
        if shown or not wanted:
            yield Inspected(check_id, path, file, archs=shown)
    if missing := [each for each in wanted if not archs.serving(held, each)]:
        fix = "Get a build of it for that target, or drop --arch."
        yield _lacks(f"build.inspect:{file.name}:arch", file.name, missing, held, fix)


def among_builds(context: Context, wanted: Sequence[str]) -> Iterator[Inspected | Check]:
    backend = (archs.backend_of(wanted[0]) or ROCM) if wanted else context.settings.backend
    builds: dict[str, dict[Path, Manifest]] = {}
    for path, manifest in built_libraries(context.build_dir, context.root, with_withdrawn=True):
        if backend in (None, BACKENDS.get(manifest.backend)):
            builds.setdefault(f"{manifest.name}:{manifest.backend}", {})[path] = manifest
    if not builds and python_only_project(context, preferred_backend(context)):
        yield no_extension("build.inspect", "no library to inspect")
        return
    if wanted and not builds:
        cause = f"Nothing is built for {', '.join(wanted)} yet."
        raise Failure(Finding(Code.NOT_BUILT, cause, _build_for(wanted)))
    if not builds:
        raise Failure(
            Finding(Code.NOT_BUILT, "Nothing is built yet.", f"Run `{PROGRAM} build.full`.")
        )
    for name, libraries in builds.items():
        chosen = _newest_for(wanted, libraries)
        for path, shown in chosen.items():
            check_id = f"build.inspect:{name}" + (f":{shown[0]}" if len(chosen) > 1 else "")
            cross, is_withdrawn = libraries[path].cross, not is_published(path)
            yield Inspected(check_id, path, path, cross, is_withdrawn, tuple(shown))
        held = {arch for manifest in libraries.values() for arch in manifest.archs}
        if missing := [each for each in wanted if not archs.serving(held, each)]:
            fix = _build_for(missing)
            yield _lacks(f"build.inspect:{name}:arch", "What is built", missing, held, fix)


def _newest_for(wanted: Sequence[str], libraries: dict[Path, Manifest]) -> dict[Path, list[str]]:
    """Of one extension's libraries, newest first: those to inspect, with the targets to show."""
    if not wanted:
        return {next(iter(libraries)): []}
    chosen: dict[Path, list[str]] = {}
    for each in wanted:
        for path, manifest in libraries.items():
            if shown := archs.serving(manifest.archs, each):
                chosen.setdefault(path, []).extend(shown)
                break
    return chosen


def _lacks(check_id: str, owner: str, missing: Sequence[str], held: set[str], fix: str) -> Check:
    others = f"It has code for {', '.join(sorted(held))}" if held else "It has no GPU code"
    cause = f"{owner} has no code for {', '.join(missing)}. {others}."
    return problem(check_id, [Finding(Code.ARCH_MISSING, cause, fix)])


def _build_for(targets: Sequence[str]) -> str:
    return f"Run `{PROGRAM} build.full --arch {','.join(targets)}`."
