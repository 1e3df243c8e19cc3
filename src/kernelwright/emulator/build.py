"""Compiles the emulator's C++ into shared libraries, which the cache keeps by their content."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path

from kernelwright.base import process
from kernelwright.base.cache import cache_of
from kernelwright.base.errors import Failure
from kernelwright.base.files import remove, write_atomically
from kernelwright.base.graphs import reachable
from kernelwright.base.locks import lock_file
from kernelwright.base.progress import Progress, Update, no_progress
from kernelwright.base.results import Result
from kernelwright.base.stamps import checksum, digest
from kernelwright.base.text import read_if_present, read_text
from kernelwright.builder.ninja.build_file import write_script
from kernelwright.cpp.lexer import lex
from kernelwright.cpp.resolver import FileTree, Resolver
from kernelwright.emulator.errors import EmulatorFailed
from kernelwright.knowledge import gpu_targets
from kernelwright.toolchain.host import compiler_words, find_ninja
from kernelwright.toolchain.model import Toolchain

SOURCE_ROOT = Path(__file__).with_name("native")
# A step that is killed leaves no output, so every output that exists is whole.
_RULE = "rule run\n  command = ./$out.sh -o $out.part && mv $out.part $out\n"


@dataclass(frozen=True)
class Recipe:
    """How to make one shared library. Files are named from the root of the emulator's C++."""

    soname: str
    sources: Sequence[str]
    flags: Sequence[str] = ()
    link_flags: Sequence[str] = ()
    # The text of sources, headers and linker scripts that are not on disk.
    generated: Mapping[str, str] = field(default_factory=dict)
    # Changes whenever third-party headers do, such as torch's.
    outside: object = None
    # Libraries to link with. They are built too, and found at run time with no search path.
    needs: Sequence[Recipe] = ()


@dataclass(frozen=True)
class HostBuild:
    """The compiler that builds the emulator, and what each build may take."""

    host: Toolchain
    jobs: int
    limit: float
    progress: Progress = no_progress


def sources_in(*folders: str) -> list[str]:
    found = (path for folder in folders for path in (SOURCE_ROOT / folder).rglob("*.cpp"))
    return sorted(str(path.relative_to(SOURCE_ROOT)) for path in found)


def as_one_source(names: Sequence[str]) -> str:
    """A source that includes them all, so that their headers are parsed only once."""
    return "".join(f'#include "{name}"\n' for name in names)


@dataclass(frozen=True)
class _Step:
    """One command. Its output is kept in a folder of the cache, named for all that went into it."""

    name: str
    argv: Sequence[str]
    files: Mapping[str, str]
    key: object
    inputs: Sequence[_Step] = ()

    @cached_property
    def folder(self) -> str:
        return f"{self.name.partition('.')[0]}-{digest(self.argv, self.files, self.key)}"

    @property
    def output(self) -> str:
        return f"{self.folder}/{self.name}"


def build_libraries(recipes: Sequence[Recipe], build: HostBuild) -> list[Path]:
    """The library of each recipe. Whatever the cache lacks is compiled in one run of Ninja."""
    cache, host = cache_of("emulator"), build.host
    machine = (host.stamps, _cpu_features())
    compiler = [str(host.compiler), *compiler_words()[1:]]
    links = [_link_step(recipe, compiler, machine) for recipe in recipes]
    with as_emulator_failures(), ExitStack() as locks:
        # In one order for all processes, so that two cannot wait for each other.
        for folder in sorted(_missing(links, cache)):
            lock = cache / folder / "lock"
            locks.enter_context(
                lock_file(lock, build.limit, "a build of the emulator", build.progress)
            )
        if steps := _missing(links, cache):
            build.progress(Update("building the emulator", "building the emulator, for first use"))
            _build(list(steps.values()), cache, build.jobs, build.limit)
    return [cache / step.output for step in links]


@contextmanager
def as_emulator_failures() -> Iterator[None]:
    """What stops the emulator from being built is no fault of the project's."""
    try:
        yield
    except EmulatorFailed:
        raise
    except Failure as failure:
        raise EmulatorFailed(failure.finding.cause, failure.finding.fix) from None
    except OSError as error:
        fix = (
            "Make room in the cache, or set KERNELWRIGHT_CACHE_DIR to a folder that you can write."
        )
        raise EmulatorFailed(f"The emulator could not be built: {error}.", fix) from None


def _cpu_features() -> list[str]:
    lines = re.findall(
        r"^(?:flags|model name).*", read_if_present(Path("/proc/cpuinfo")), re.MULTILINE
    )
    return sorted(set(lines))


def _link_step(recipe: Recipe, compiler: Sequence[str], machine: object) -> _Step:
    objects = []
    generated = {"engine/gpu_targets.h": gpu_targets.cpp_header(), **recipe.generated}
    for source in recipe.sources:
        argv = [*compiler, "-std=c++20", "-fPIC", "-pthread", "-I.", *recipe.flags, "-c", source]
        files = _with_headers(source, generated)
        objects.append(_Step(f"{Path(source).stem}.o", argv, files, (machine, recipe.outside)))
    libraries = [_link_step(need, compiler, machine) for need in recipe.needs]
    argv = [
        *(*compiler, "-shared", "-pthread", f"-Wl,-soname,{recipe.soname}"),
        *(step.output for step in (*objects, *libraries)),
        *(f"-Wl,-rpath,$ORIGIN/../{step.folder}" for step in libraries),
        *recipe.link_flags,
    ]
    return _Step(recipe.soname, argv, recipe.generated, machine, (*objects, *libraries))


def _with_headers(source: str, generated: Mapping[str, str]) -> dict[str, str]:
    """The text of a source, and of each of our own headers that it reaches."""
    root = SOURCE_ROOT.resolve()
    tree = FileTree({f"{root}/{name}": text for name, text in generated.items()})
    resolver, files = Resolver(tree, [str(root)]), {}

    def read(file: str) -> Iterator[str]:
        text = files[file.removeprefix(f"{root}/")] = tree.generated.get(file) or read_text(file)
        for name in _quoted_includes(text):
            yield from resolver.find_all(name, file.rpartition("/")[0])

    reachable(resolver.find_all(source), read)
    return files


@lru_cache(maxsize=1024)
def _quoted_includes(text: str) -> list[str]:
    return [header.name for _, header in lex(text).named_files() if header and header.is_quoted]


def _is_cached(step: _Step, cache: Path) -> bool:
    with suppress(OSError):
        # The cache drops first what was used longest ago.
        os.utime(cache / step.folder)
    with suppress(OSError):
        return checksum(cache / step.output) == read_if_present(cache / step.folder / "checksum")
    return False


def _missing(steps: Sequence[_Step], cache: Path) -> dict[str, _Step]:
    """The steps that must run for these to be usable, by their folders."""
    missing = {}
    for step in steps:
        if _is_cached(step, cache):
            # A library is usable without its objects, but not without the libraries that it loads.
            missing.update(_missing([each for each in step.inputs if each.inputs], cache))
        else:
            missing.update({**_missing(step.inputs, cache), step.folder: step})
    return missing


def _build(steps: Sequence[_Step], cache: Path, jobs: int, limit: float) -> None:
    with tempfile.TemporaryDirectory(prefix="draft-", dir=cache) as draft:
        private = Path(draft)
        write_atomically(private / "build.ninja", "".join([_RULE, *_stage(steps, private, cache)]))
        env = {"TMPDIR": ".", "LC_ALL": None, "LC_MESSAGES": "C", "MAKEFLAGS": None}
        result = process.run([find_ninja(), "-j", jobs], limit=limit, cwd=private, env=env)
        for step in steps:
            if (private / step.output).exists():
                summed = checksum(private / step.output)
                (private / step.output).replace(cache / step.output)
                write_atomically(cache / step.folder / "checksum", summed)
    if not result.ok:
        raise _build_failure(result, cache / f"failed-{steps[-1].folder}.log")


def _stage(steps: Sequence[_Step], private: Path, cache: Path) -> Iterator[str]:
    """Lay out the files of each step, and yield its line of the Ninja file."""
    cached = {each.folder for step in steps for each in step.inputs}
    for folder in cached - {step.folder for step in steps}:
        (private / folder).symlink_to(cache / folder)
    for step in steps:
        remove(cache / step.folder / "checksum")
        # These copies are the very text that was hashed, whatever happens to the originals.
        for name, text in step.files.items():
            write_atomically(private / name, text)
        write_script(private / f"{step.output}.sh", step.argv)
        yield f"build {step.output}: run {' '.join(each.output for each in step.inputs)}\n"


def _build_failure(result: Result, log: Path) -> EmulatorFailed:
    write_atomically(log, result.output)
    error = re.search(r"^.*(?:error:|undefined reference|multiple def).*", result.output, re.M)
    reason = error[0].strip()[:400] if error and not result.timed_out else result.ending
    fix = "It needs a compiler of C++20, such as g++ 11 or later: point CXX at one."
    if result.timed_out:
        fix = "Run it again, which keeps what was compiled, or raise --timeout."
    failure = EmulatorFailed(f"The emulator could not be built: {reason}", fix)
    failure.log = log
    return failure
