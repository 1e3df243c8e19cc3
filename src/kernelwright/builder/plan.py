"""Turns an extension and a target into steps, with the build folder made ready for them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from kernelwright.backends import ROCM, Backend
from kernelwright.builder import flags, folders, includes
from kernelwright.builder.mirror import Mirror, mirror_for, overlay_for, refresh_mirror
from kernelwright.builder.options import BuildOptions
from kernelwright.builder.preambles import Preamble, find_preambles
from kernelwright.builder.target import Target
from kernelwright.checks import Code, Finding
from kernelwright.errors import Failure
from kernelwright.files import cache_of, digest, link
from kernelwright.project.model import Extension, Source, absolute
from kernelwright.toolchain import archs
from kernelwright.toolchain.host import compiler_words


@dataclass(frozen=True)
class Step:
    """One command. Its paths are relative to the build folder."""

    label: str
    argv: tuple[str, ...]
    inputs: tuple[str, ...]
    output: str
    source: Source | None = None

    @property
    def log(self) -> str:
        return f"logs/{Path(self.output).stem}.log"


@dataclass(frozen=True)
class Plan:
    extension: Extension
    target: Target
    mirror: Mirror
    scan: includes.Scan
    links: Mapping[str, Path]
    compiles: tuple[Step, ...]
    preambles: Mapping[Source, Preamble]
    options: BuildOptions

    @property
    def folder(self) -> Path:
        return self.mirror.folder

    @cached_property
    def mirrored_names(self) -> dict[Path, str]:
        return {path: self.mirror.name(path) for path in self.scan.texts}

    def own_name(self, name: str) -> str | None:
        """The project's name for a file that a compiler or Ninja names, if it is the project's."""
        path, mirrored = (self.folder / name).resolve(), (self.folder / "src").resolve()
        if path.is_relative_to(mirrored):
            return self.extension.label(self.mirror.base / path.relative_to(mirrored))
        return self.extension.label(path) if path in self.scan.texts else None

    def link_step(self, members: Sequence[Step] | None = None) -> Step:
        """The link of the whole library, or of a trial library made of some of its objects."""
        objects = tuple(step.output for step in members or self.compiles)
        output = f"sets/set-{digest(objects)}.so" if members else f"{self.extension.name}.so"
        compiler = (str(self.target.host.compiler), *compiler_words()[1:])
        link_flags = flags.link_flags(self.extension, self.target)
        if any("-fgpu-rdc" in step.argv for step in self.compiles):
            # Relocatable device code is linked by the driver that made it.
            arch_flags = archs.flags(self.target.backend, self.target.archs)
            compiler = (str(self.target.toolchain.compiler), "-fgpu-rdc", "--hip-link", *arch_flags)
        archives = flags.own_link_inputs(self.extension)
        argv = (*compiler, *objects, *link_flags, "-o", output)
        return Step(f"link {Path(output).name}", argv, (*objects, *archives), output)


def folder_for(name: str, target: Target, output: Path, root: Path) -> Path:
    """An extension's build folder. Each torch, compiler and set of targets has its own."""
    key = digest(name, target.identity, folders.owner(root, output))
    return output / f"{name[:60]}-{target.backend}-{key[:8]}"


@contextmanager
def prepare_build(extension: Extension, target: Target, options: BuildOptions) -> Iterator[Plan]:
    """Lock the build folder, bring its copy of the sources up to date, and yield the plan."""
    if missing := missing_sources(extension):
        raise Failure(missing[0])
    # Another build of this folder can take at most this long, since each command has a limit.
    longest_wait = options.limits.compile * (len(extension.sources) + 1)
    folder = folder_for(extension.name, target, options.output, options.root)
    with folders.lock_folder(folder, options.root, longest_wait, options.progress):
        if folder.is_relative_to(cache_of("builds")):
            # Record the time of use: the cache drops the least recently used builds first.
            os.utime(folder.parent)
        yield _prepare(extension, target, folder, options)


def missing_sources(extension: Extension) -> list[Finding]:
    fix = "Restore the file, or correct the project's list of sources."
    paths = (source.path for source in extension.sources)
    absent = (extension.label(p) for p in paths if p not in extension.generated and not p.is_file())
    return [Finding(Code.MISSING_SOURCE, f"{name} does not exist.", fix, name) for name in absent]


def _prepare(extension: Extension, target: Target, folder: Path, options: BuildOptions) -> Plan:
    torch = target.torch if extension.uses_torch else None
    hipify = torch if target.backend.hipifies else None
    limit = options.limits.compile
    overlay = overlay_for(hipify, limit) if hipify and target.cross else None
    links = flags.system_links(extension, target, overlay)
    for name, path in links.items():
        link(folder / "sys" / name, path)
    for name, path in flags.unversioned_libraries(extension, target).items():
        link(folder / "lib" / name, path)
    for name in ("sys", "logs"):
        (folder / name).mkdir(exist_ok=True)
    found = includes.scan(extension, list(links.values()))
    mirror = mirror_for(extension, found, folder)
    refresh_mirror(mirror, extension, found, hipify, limit)

    def mirrored_path(flag: str, name: str) -> str:
        path = absolute(extension.root, name)
        if flag == "-include":
            return mirror.name(path) if path in found.texts else name
        is_mirrored = path in found.folders and path.is_relative_to(mirror.base)
        return mirror.name(path) if is_mirrored else str(path)

    own_includes = includes.map_paths((f"-I{path}" for path in extension.includes), mirrored_path)
    common = [*own_includes, *flags.common_flags(extension, target, links)]

    @cache
    def command(on_device: bool, own: tuple[str, ...]) -> list[str]:
        mapped = includes.map_paths(own, mirrored_path)
        if on_device:
            return flags.device_command(extension, target, common, mapped)
        return flags.host_command(target, common, mapped)

    compiles = (
        _compile_step(
            source, extension, target.backend, mirror, command(source.on_device, source.flags)
        )
        for source in extension.sources
    )
    able = [s for s in extension.sources if target.backend.precompiles or not s.on_device]
    preambles = find_preambles(extension, able if torch and options.pch else (), mirror, found)
    return Plan(extension, target, mirror, found, links, tuple(compiles), preambles, options)


def _compile_step(
    source: Source, extension: Extension, backend: Backend, mirror: Mirror, command: list[str]
) -> Step:
    label, mirrored = extension.label(source.path), mirror.name(source.path)
    # The digest keeps two sources with one base name apart.
    stem = re.sub(r"[^\w-]", "_", source.path.stem, flags=re.ASCII)[:60]
    output = f"obj/{stem}-{digest(label)[:6]}.o"
    if source.on_device and backend.needs_plain_names and re.search(r"[^\w./+-]", mirrored):
        # Compile a link with a plain name. It is beside the file, so relative includes still work.
        alias = f"{os.path.dirname(mirrored)}/{Path(output).stem}.cu"  # noqa: PTH120
        link(mirror.folder / alias, source.path.name)
        mirrored = alias
    if source.on_device and backend is ROCM:
        # This id ends up in a symbol, and clang would derive it from the path and the command line.
        command = [*command, f"-cuid={digest(extension.name, label)}"]
    argv = (*command, "-MD", "-MF", f"{output}.d", "-c", mirrored, "-o", output)
    return Step(label, argv, (mirrored,), output, source)
