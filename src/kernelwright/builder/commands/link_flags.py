"""The link's command and flags, and the libraries that they could find."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from kernelwright.base import process
from kernelwright.base.cache import cached
from kernelwright.base.stamps import digest
from kernelwright.builder.target import Target
from kernelwright.project.model import Extension
from kernelwright.toolchain import hipblas

# The word after one of these names no file of the project, even if there is one of that name.
_NOT_A_FILE = ("-l", "-soname", "--soname", "-h", "-rpath", "--rpath", "-u", "-e", "-z", "--wrap")
_FOLDER_OPTIONS = ("-L", "--library-path", "-rpath-link", "--rpath-link")
_KNOWN_TO_NVCC = ("-l", "-L", "-shared", "-Xlinker")
# Each argument before `--` is an archive and its objects. Those names are ours, and plain.
_THEN_LINK = (
    'while [ "$1" != -- ]; do rm -f "${1%% *}" && ar qcsD $1 || exit; shift; done; shift; exec "$@"'
)


def own_link_flags(extension: Extension) -> list[str]:
    """The project's flags with absolute paths, since the linker does not run in its folder."""
    changed, previous = [], ""
    for flag in extension.link_flags:
        words = []
        for word in _words_of(flag):
            words.append(_with_absolute_path(word, previous, extension.root))
            previous = previous if word in ("-Wl", "-Xlinker") else word
        if words[0] == "-Wl" and any("," in word for word in words):
            changed += [part for word in words[1:] for part in ("-Xlinker", word)]
        else:
            changed.append(",".join(words))
    return changed


def link_flags(extension: Extension, target: Target) -> list[str]:
    backend, flags = target.backend, ["-shared", *own_link_flags(extension)]
    if extension.uses_torch and target.torch:
        names = ["c10", "torch_cpu", "torch", "torch_python"]
        if backend.is_gpu and not target.cross:
            names.insert(1, f"c10_{backend.torch_suffix}")
            names.insert(3, f"torch_{backend.torch_suffix}")
        flags += ["-Lsys/torch/lib", *(f"-l{name}" for name in names)]
    if backend.is_gpu:
        flags += [f"-L{folder}" for folder in target.toolchain.library_dirs]
        flags += ["-Llib", f"-l{backend.runtime_library}"]
    return flags


def for_nvcc(flags: Sequence[str], archives: Collection[str]) -> list[str]:
    """The flags as nvcc takes them. It would otherwise add a second, static runtime."""
    words = ["--cudart=shared", "-Xcompiler=-fPIC"]
    for previous, flag in pairwise(["", *flags]):
        if flag.startswith("-Wl,"):
            words.append(f"-Xlinker={flag.removeprefix('-Wl,')}")
        elif flag in archives and "--whole-archive" in " ".join(flags):
            # nvcc would move an input of its own away from that option.
            words += [f"-Xlinker={flag}", f"-Xnvlink={flag}"]
        elif flag[:1] != "-" or previous == "-Xlinker" or flag.startswith(_KNOWN_TO_NVCC):
            words.append(flag)
        else:
            words.append(f"-Xcompiler={flag}")
    return words


def link_command(
    linker: Sequence[str],
    objects: Mapping[Path, str],
    archives: Mapping[Path, Sequence[Path]],
    words: Sequence[str],
) -> tuple[str, ...]:
    """The link, which first makes the project's static libraries and then takes what it needs.

    `objects` are by source. `words` name the `archives` by the paths of the project's build.
    """
    recipes = []
    for path, sources in archives.items():
        members = [objects[source] for source in sources if source in objects]
        stem = re.sub(r"\W", "_", path.stem, flags=re.ASCII)[:60]
        name = f"obj/{stem}-{digest(members)}.a"
        recipes.append(" ".join([name, *members]))
        words = [word.replace(str(path), name) for word in words]
    archived = {source for sources in archives.values() for source in sources}
    command = (*linker, *(name for path, name in objects.items() if path not in archived), *words)
    return ("sh", "-c", _THEN_LINK, "link", *recipes, "--", *command) if recipes else command


def unversioned_libraries(extension: Extension, target: Target, limit: float) -> dict[str, Path]:
    """Links for `-l`: the vendors' pip packages ship libcublas.so.13 but no libcublas.so.

    A fetched toolchain has no hipBLAS at all, and gets a stub.
    """
    names = [flag[2:] for flag in link_flags(extension, target) if re.fullmatch(r"-l\w+", flag)]
    folders = [
        *target.toolchain.library_dirs,
        *(target.torch.library_dirs[1:] if target.torch else ()),
    ]
    links: dict[str, Path] = {}
    for folder in folders:
        for name in names:
            for library in sorted(folder.glob(f"lib{name}.so.*")):
                links.setdefault(f"lib{name}.so", library)
    if "hipblas" in names and (stub := hipblas.link_stub(target.toolchain, target.host, limit)):
        links.setdefault(hipblas.LINK_NAME, stub)
    return links


def lists_inputs(linker: Sequence[str], target: Target, limit: float) -> bool:
    """Whether the linker can write a dependency file. GNU ld can since 2.35."""

    def ask() -> bool:
        result = process.run([*linker, "-Wl,--help"], limit=limit, env=target.toolchain.env)
        return "--dependency-file" in result.output

    return cached("linker", [linker, target.host.stamps, target.toolchain.stamps], ask)


def library_candidates(argv: Sequence[str], folder: Path, built_in: Sequence[str]) -> list[str]:
    """Each file that an `-l` could mean. A new one may take the place of the one that was linked."""
    words = [word for flag in argv for word in _words_of(flag) if word not in ("-Wl", "-Xlinker")]

    def values(option: str) -> Iterator[str]:
        pairs = pairwise([*words, ""])
        return (word[2:] or following for word, following in pairs if word.startswith(option))

    names = [
        name[1:] if name[:1] == ":" else f"lib{name}{kind}"
        for name in values("-l")
        for kind in (".so", ".a")
    ]
    listed = filter(None, os.environ.get("LIBRARY_PATH", "").split(":"))
    # GCC also tries the usual library folders beside each of these.
    variants = (top + beside for top in listed for beside in ("", "/../lib", "/../lib64"))
    tops = (*values("-L"), *variants, *built_in)
    paths = (f"{top}/{name}" for top in tops if top for name in names)
    return [path for path in paths if os.path.isfile(folder / path)]  # noqa: PTH113 (never raises)


def thin_members(inputs: Sequence[str], folder: Path, limit: float) -> list[str]:
    """The objects that thin archives name and do not hold. GNU ld does not list them as inputs."""
    members = []
    for name in (name for name in inputs if name.endswith(".a")):
        with (folder / name).open("rb") as file:
            if file.read(8) == b"!<thin>\n":
                members += process.run(
                    ["ar", "t", name], limit=limit, cwd=folder
                ).output.splitlines()
    return members


def _words_of(flag: str) -> list[str]:
    return flag.split(",") if flag.startswith("-Wl,") else [flag]


def _with_absolute_path(word: str, previous: str, root: Path) -> str:
    option, value = previous, word
    if joined := re.fullmatch(r"(-L|-T|-[\w-]+=)(.+)", word, re.DOTALL):
        option, value = joined[1].removesuffix("="), joined[2]
    is_file = option not in _NOT_A_FILE and os.path.isfile(root / value)  # noqa: PTH113
    if value[:1] != "-" and (is_file or option in _FOLDER_OPTIONS):
        return f"{joined[1] if joined else ''}{root / value}"
    return word
