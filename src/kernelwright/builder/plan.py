"""Turns an extension and a target into steps, with the build folder made ready for them."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from kernelwright.base.cache import cache_of
from kernelwright.base.checks import Code, Finding
from kernelwright.base.errors import Failure
from kernelwright.base.files import link
from kernelwright.base.stamps import digest
from kernelwright.base.text import file_name
from kernelwright.builder import folders
from kernelwright.builder.commands import flags, link_flags, search_path
from kernelwright.builder.hipify.translate import overlay_for
from kernelwright.builder.mirror.includes import Scan
from kernelwright.builder.mirror.staging import Staged, stage
from kernelwright.builder.mirror.tree import Mirror
from kernelwright.builder.options import BuildOptions
from kernelwright.builder.target import Target
from kernelwright.cpp.listings import Listings
from kernelwright.knowledge.backends import ROCM, Backend
from kernelwright.project.model import Extension, Source, Supplied, absolute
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

    @property
    def depfile(self) -> str:
        return f"{self.output}.d"


@dataclass(frozen=True)
class Plan:
    extension: Extension
    target: Target
    mirror: Mirror
    staged: Staged
    links: Mapping[str, Path]
    compiles: tuple[Step, ...]
    options: BuildOptions
    # Read once for the compiles and the link. A header that appears later counts in the next build.
    listings: Listings = field(default_factory=Listings)

    @property
    def folder(self) -> Path:
        return self.mirror.folder

    @property
    def scan(self) -> Scan:
        return self.staged.scan

    @property
    def library(self) -> Path:
        return self.folder / f"{self.extension.name}.so"

    def own_name(self, name: str) -> str | None:
        """The project's name for a file that a compiler names, if it is the project's."""
        original = self.mirror.original(file_name(name))
        if original is None and os.path.realpath(name) in self.scan.includes and name[0] == "/":
            original = Path(name)
        return self.extension.label(original) if original else None

    def with_files(self, missed: Collection[str]) -> Plan:
        """The same steps, with files that the scan missed copied to the mirror too."""
        installations = list(self.links.values())
        staged = stage(
            self.extension, self.target, self.mirror, installations, self.options, missed
        )
        return replace(self, staged=staged, listings=Listings())

    def link_step(self, members: Sequence[Step] | None = None) -> Step:
        """The link of the whole library, or of a trial library made of some of its objects."""
        target, steps = self.target, members or self.compiles
        objects = {step.source.path: step.output for step in steps if step.source}
        inputs = tuple(objects.values())
        output = f"sets/set-{digest(inputs)}.so" if members else self.library.name
        words = link_flags.link_flags(self.extension, target)
        linker = [str(target.host.compiler), *compiler_words()[1:]]
        # Relocatable device code is linked by the driver that made it.
        driver, arch_flags = (
            str(target.toolchain.compiler),
            archs.flags(target.backend, target.archs),
        )
        if is_hip_link := any("-fgpu-rdc" in step.argv for step in self.compiles):
            linker = [driver, "-fgpu-rdc", "--hip-link", *arch_flags]
        chosen = [*linker, *(word for word in words if word.startswith("-fuse-ld="))]
        if not is_hip_link and any(_is_relocatable_for_nvcc(step.argv) for step in self.compiles):
            linker = [driver, *arch_flags]
            words = link_flags.for_nvcc(words, list(map(str, self.extension.archives)))
        # Without a dependency file nothing is known of its inputs, so it is linked on every run.
        elif link_flags.lists_inputs(chosen, target, self.options.limits.probe):
            words.append(f"-Wl,--dependency-file={output}.d")
        argv = link_flags.link_command(linker, objects, self.extension.archives, words)
        return Step(f"link {Path(output).name}", (*argv, "-o", output), inputs, output)


def _is_relocatable_for_nvcc(argv: Sequence[str]) -> bool:
    return bool(
        re.search(r" (-(rdc|-relocatable-device-code)[ =]true|-dc|--device-c) ", " ".join(argv))
    )


def folder_for(name: str, target: Target, output: Path, root: Path) -> Path:
    """An extension's build folder. Each torch, compiler and set of targets has its own."""
    key = digest(folders.FORMAT, name, target.identity, folders.owner(root, output))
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
    absent = (extension.label(p) for p in paths if p not in extension.generated and not _is_file(p))
    return [Finding(Code.MISSING_SOURCE, f"{name} does not exist.", fix, name) for name in absent]


def _is_file(path: Path) -> bool:
    """A name that is too long names no file. A folder that may not be entered is an error."""
    try:
        return path.is_file()
    except PermissionError:
        raise
    except OSError:
        return False


def _prepare(extension: Extension, target: Target, folder: Path, options: BuildOptions) -> Plan:
    needs_overlay = extension.uses_torch and target.backend.hipifies and target.cross
    torch = target.torch if needs_overlay else None
    overlay = overlay_for(torch, options.limits.compile) if torch else None
    links = flags.system_links(extension, target, overlay)
    for name, path in links.items():
        link(folder / "sys" / name, path)
    libraries = link_flags.unversioned_libraries(extension, target, options.limits.probe)
    for name, path in libraries.items():
        link(folder / "lib" / name, path)
    for name in ("sys", "logs"):
        (folder / name).mkdir(exist_ok=True)
    mirror = Mirror(folder, extension.root)
    staged = stage(extension, target, mirror, list(links.values()), options)

    def mirrored_path(flag: str, name: str) -> str:
        path = absolute(extension.root, name)
        if flag in search_path.FORCING_FLAGS:
            is_own = staged.scan.originals.place(path) in staged.scan.includes
            return mirror.name(path) if is_own else name
        return mirror.name(path) if path in staged.scan.folders else str(path)

    own_includes = search_path.map_paths((f"-I{p}" for p in extension.includes), mirrored_path)

    @cache
    def command(
        on_device: bool, own: tuple[str, ...], own_archs: tuple[str, ...], supplied: Supplied
    ) -> list[str]:
        common = [*own_includes, *flags.common_flags(extension, target, links, supplied)]
        mapped = search_path.map_paths(own, mirrored_path)
        if on_device:
            words = flags.device_command(
                extension, replace(target, archs=own_archs), common, mapped, supplied
            )
        else:
            words = flags.host_command(target, common, mapped, supplied)
        return flags.without_dependency_flags(words)

    def compile_step(source: Source) -> Step:
        name = mirror.name(staged.renamed.get(source.path, source.path))
        words = command(
            source.on_device, source.flags, source.archs or target.archs, source.supplied
        )
        return _compile_step(source, extension, target.backend, name, words)

    compiles = tuple(map(compile_step, extension.sources))
    return Plan(extension, target, mirror, staged, links, compiles, options)


def _compile_step(
    source: Source, extension: Extension, backend: Backend, mirrored: str, command: list[str]
) -> Step:
    label = extension.label(source.path)
    # The digest's 64 bits keep sources with one base name apart.
    stem = re.sub(r"[^\w-]", "_", source.path.stem, flags=re.ASCII)[:60]
    output = f"obj/{stem}-{digest(label)}.o"
    if source.on_device and backend is ROCM:
        # This id ends up in a symbol, and clang would derive it from the path and the command line.
        command = [*command, f"-cuid={digest(extension.name, label)}"]
    argv = (*command, "-MD", "-MF", f"{output}.d", "-c", mirrored, "-o", output)
    return Step(label, argv, (mirrored,), output, source)
