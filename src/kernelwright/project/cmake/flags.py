"""A target's flags, without those for what the builder brings itself: torch, the toolkit, the targets."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernelwright.knowledge.backends import Backend
from kernelwright.knowledge.libraries import ON_ROCM
from kernelwright.project import flags
from kernelwright.project.cmake.machine import LENIENT_LINK
from kernelwright.project.model import Supplied, absolute

DEVICE_LANGUAGES = ("CUDA", "HIP")
# Link-time optimisation changes no verdict, and GCC's objects for it do not mix with clang's.
_LEFT_OUT = re.compile(rf"-flto(=.*)?|-f(no-)?fat-lto-objects|--rocm-path=.*|{LENIENT_LINK}")
_AMD_TARGET = re.compile(r"--(offload-arch|amdgpu-target|cuda-gpu-arch)=")
_LINKED_ANYWAY = re.compile(
    r"(c10|torch)(_(cpu|cuda(_cu|_cpp|_linalg)?|hip|python|global_deps))?"
    r"|kineto|cudart|cudadevrt|amdhip64|python3.*|stdc\+\+|gcc(_s)?|c"
)
_FOR_THE_LINK = ("-Wl,", "-pthread", "-fopenmp", "-static-", "-fsanitize", "-fuse-ld=")
_NOT_FOR_THE_LINK = re.compile(r"-shared|--hip-link|--rtlib=.*|-unwindlib=.*|-Wl,-rpath(-link)?,.*")


@dataclass(frozen=True)
class Paths:
    root: Path
    # CMake's build folder, in which its commands would run.
    build: Path
    installations: Sequence[Path]

    def is_installed(self, path: Path) -> bool:
        real = Path(os.path.realpath(path))
        tops = (Path(os.path.realpath(top)) for top in self.installations)
        return any(real.is_relative_to(top) and not self.root.is_relative_to(top) for top in tops)


def compile_flags(
    group: Mapping[str, Any], language: str, paths: Paths, backend: Backend, is_relocatable: bool
) -> tuple[str, ...]:
    own = [f"-D{each['define']}" for each in group.get("defines", ())]
    for each in group.get("includes", ()):
        folder = absolute(paths.build, each["path"])
        if not paths.is_installed(folder):
            inside = folder.is_relative_to(paths.root)
            name = os.path.relpath(folder, paths.root) if inside else str(folder)
            own += ["-isystem", name] if each.get("isSystem") else [f"-I{name}"]
    words = [
        w for w in _words(group.get("compileCommandFragments", ())) if not _LEFT_OUT.fullmatch(w)
    ]
    if language == "C":
        # The builder has one host compiler, and gives it a standard of C++.
        return ("-x", "c", "-std=gnu17", *own, *_without_language(words))
    if language not in DEVICE_LANGUAGES:
        return (*own, *words)
    own += _without_language(words)
    if not backend.hipifies:
        kept = flags.split_device_flags(own, backend).kept
        return (*kept, "-x", "cu", *(["-rdc=true"] if is_relocatable else ()))
    if language == "HIP":
        return tuple(word for word in own if not _AMD_TARGET.match(word))
    is_relocatable |= any(re.fullmatch(r"-(rdc|-relocatable-device-code)=true|-dc", w) for w in own)
    own = flags.relocatable(own) if is_relocatable else own
    return flags.split_device_flags(_with_host_options(own), backend).kept


def asked_for(group: Mapping[str, Any], header_folders: Mapping[Path, Supplied]) -> Supplied:
    """What a compile group's own command has of all that the builder can supply."""
    words = _words(group.get("compileCommandFragments", ()))
    names = [re.sub(r"^-(I|isystem=?|idirafter)", "", word) for word in words]
    names += (each["path"] for each in group.get("includes", ()))
    asked = Supplied.NOTHING
    for name in filter(os.path.isabs, names):
        asked |= header_folders.get(Path(os.path.realpath(name)), Supplied.NOTHING)
    # This define shows that torch's own target is linked. That of a GPU build of torch also brings
    # the toolkit, which the target of the torch that is installed may not.
    if any(each["define"] == "USE_RPC" for each in group.get("defines", ())):
        asked |= Supplied.TORCH_HEADERS | Supplied.TOOLKIT_HEADERS | Supplied.TORCH_GPU_FLAGS
    # Link-time optimisation, which is left out, would make the code when the library is linked.
    if any(word.startswith("-flto") for word in words):
        asked |= Supplied.PIC
    return asked


def named_language(group: Mapping[str, Any]) -> str:
    """What the last `-x` among a compile group's flags says, such as `hip`. Empty without one."""
    words = _words(group.get("compileCommandFragments", ()))
    named = ["".join(each)[2:] for each in flags.options(words, "-x") if each[0].startswith("-x")]
    return named[-1] if named else ""


def with_standard(own: tuple[str, ...], language: str, default: str | None) -> tuple[str, ...]:
    """CMake names no standard if the compiler's default will do. The builder would name torch's."""
    if default is None or any(re.match(r"--?std\b", flag) for flag in own):
        return own
    return (f"-std={'c' if language == 'CUDA' else 'gnu'}++{default}", *own)


def link_flags(
    target: Mapping[str, Any],
    own: Collection[Path],
    archives: Collection[Path],
    paths: Paths,
    backend: Backend,
) -> Iterator[str]:
    """`own` are the project's libraries, whose sources are part of the extension.

    The `archives` among them keep their places, which decide what the linker takes from them.
    """
    fragments = target.get("link", {}).get("commandFragments", ())
    for word in _in_one_form(_words(fragments)):
        for each in _apart(word):
            if each.startswith(_FOR_THE_LINK):
                if not (_NOT_FOR_THE_LINK.fullmatch(each) or _LEFT_OUT.fullmatch(each)):
                    yield each
            elif each.startswith("-L"):
                folder = absolute(paths.build, each[2:])
                if folder.is_dir() and not paths.is_installed(folder):
                    yield from (f"-L{folder}", *_found_at_run_time(folder))
            elif each.startswith("-l"):
                yield from _library(each[2:], backend)
            elif absolute(paths.build, each) in archives:
                yield str(absolute(paths.build, each))
            elif not each.startswith("-"):
                yield from _library_file(absolute(paths.build, each), own, paths, backend)


def _library_file(path: Path, own: Collection[Path], paths: Paths, backend: Backend) -> list[str]:
    named = re.fullmatch(r"lib(.+?)\.(a|so[.\d]*)", path.name)
    if named is None or any(path.name.startswith(each.name) for each in own):
        return [str(path)] if path.suffix == ".o" and path.is_file() else []
    is_cudas = named[1].removesuffix("_static") in ON_ROCM
    # An archive, such as clang's runtime, may lie where the linker does not search.
    is_searched = paths.is_installed(path) and named[2] != "a"
    if is_searched or is_cudas or _LINKED_ANYWAY.fullmatch(named[1]):
        return _library(named[1], backend)
    return [str(path), *(() if named[2] == "a" else _found_at_run_time(path.parent))]


def _found_at_run_time(folder: Path) -> list[str]:
    return [] if folder.is_relative_to("/usr/lib") else [f"-Wl,-rpath,{folder}"]


def _library(given: str, backend: Backend) -> list[str]:
    name = given.removesuffix("_static") if given.removesuffix("_static") in ON_ROCM else given
    name = ON_ROCM.get(name, name) if backend.hipifies else name
    return [] if _LINKED_ANYWAY.fullmatch(name) or name == "culibos" else [f"-l{name}"]


def _in_one_form(words: Sequence[str]) -> Iterator[str]:
    """The linker's options, each as one word that starts with `-Wl,`."""
    pending = iter(words)
    for word in pending:
        if word in ("-z", "-u"):
            yield f"-Wl,{word},{next(pending, '')}"
        elif word == "-Xlinker":
            option = next(pending, "")
            # Its folder follows another -Xlinker, and is left out with it.
            folder = [next(pending, ""), next(pending, "")][1:] if option == "-rpath" else []
            yield ",".join(["-Wl", option, *folder])
        else:
            yield word


def _apart(word: str) -> list[str]:
    """torch's package names its libraries inside options: `-Wl,--no-as-needed,"/a/libtorch.so"`."""
    inside = re.fullmatch(r"(-Wl,--(?:no-as-needed|whole-archive)),([^,]+\.(?:a|so[.\d]*))", word)
    return list(inside.groups()) if inside else [word]


def _words(fragments: Iterable[Mapping[str, Any]]) -> list[str]:
    """CMake quotes them for a shell. A project's own stray quote is left to the compiler."""
    text = " ".join(each["fragment"] for each in fragments)
    try:
        return shlex.split(text)
    except ValueError:
        return text.split()


def _without_language(words: Sequence[str]) -> list[str]:
    dropped = ("-x", "-xhip", "-xc++-header", "-Winvalid-pch")
    return [word for word, *_ in flags.options(words, "-x") if word not in dropped]


def _with_host_options(words: Sequence[str]) -> list[str]:
    """What nvcc would hand to the host compiler, hipcc takes itself."""
    plain = []
    pending = iter(words)
    for word in pending:
        if option := re.fullmatch(r"(?:-Xcompiler|--compiler-options)(?:=(.*))?", word):
            plain += re.split(r"[,\s\"']+", option[1] or next(pending, ""))
        else:
            plain.append(word)
    return [word for word in plain if word and not _LEFT_OUT.fullmatch(word)]
