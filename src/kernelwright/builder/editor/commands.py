"""A command for clangd for each source, which reads the originals and not the mirror."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from kernelwright.base.files import link, write_if_changed
from kernelwright.base.stamps import digest
from kernelwright.builder.commands import flags, search_path
from kernelwright.builder.editor import hip_names
from kernelwright.builder.editor.clang_flags import for_clang
from kernelwright.builder.hipify.translate import overlay_for
from kernelwright.builder.target import Target
from kernelwright.knowledge.backends import CUDA
from kernelwright.project.flags import HIP_MACROS, without_macros
from kernelwright.project.model import Extension, Supplied, absolute

# By default, clangd would show the first of the driver's passes, whichever that is.
_DEVICE = ("--cuda-host-only", "-nogpulib")
# GCC and nvcc accept a narrowing conversion with a warning at most.
_LENIENT = "-Wno-c++11-narrowing"


def commands_for(
    extension: Extension, built: Target, read_as: Target, folder: Path, limit: float
) -> dict[str, list[str]]:
    """The commands by file. `read_as` has the headers to use, and `folder` is for those we write."""
    torch = read_as.torch if extension.uses_torch and read_as.backend.hipifies else None
    overlay = overlay_for(torch, limit) if torch and read_as.cross else None
    links = flags.system_links(extension, read_as, overlay)
    first = [f"-I{path}" for path in (*extension.includes, *_write_generated(extension, folder))]
    if torch:
        names = hip_names.write_headers(folder, torch, overlay, limit)
        first += ["-isystem", str(names), "-include", str(names / hip_names.FORCED)]
        # A file may define one of the renamed names itself.
        first.append("-Wno-macro-redefined")

    @cache
    def command(on_device: bool, given: tuple[str, ...], supplied: Supplied) -> list[str]:
        installed = flags.common_flags(extension, read_as, links, supplied)
        common = [*first, *_without_links(installed, links)]
        own = _own_flags(given, extension.root, built, read_as)
        if on_device and read_as.backend.is_gpu:
            words = flags.device_command(extension, read_as, common, own, supplied)
            language = _as_cuda(read_as, folder) if read_as.backend is CUDA else _as_hip(read_as)
        else:
            words = flags.host_command(read_as, common, own, supplied)
            language = ["-x", "c++", _LENIENT]
        if any("-fopenmp" in word for word in given):
            language += _openmp_header(read_as, folder, limit)
        # clangd runs no compiler. It looks beside this one for the C++ library's headers.
        driver = str(read_as.host.compiler)
        return [driver, *language, "-Wno-unknown-warning-option", *for_clang(words[1:])]

    return {
        str(each.path): [*command(each.on_device, each.flags, each.supplied), "-c", str(each.path)]
        for each in extension.sources
        if each.path not in extension.generated
    }


def _own_flags(given: Sequence[str], root: Path, built: Target, read_as: Target) -> list[str]:
    def located(flag: str, name: str) -> str:
        # A forced include may also be found in an include folder.
        is_searched = flag in search_path.FORCING_FLAGS and not absolute(root, name).exists()
        return name if is_searched else str(absolute(root, name))

    own = search_path.map_paths(for_clang(given), located)
    if read_as.backend is built.backend:
        return own
    # The project chose its macros, such as __HIP_NO_HALF_OPERATORS__, for the other toolkit.
    old, new = (f"__{target.backend.toolkit}_NO_" for target in (built, read_as))
    return [re.sub(f"^{old}", new, word) for word in without_macros(own, HIP_MACROS)]


def _without_links(words: Sequence[str], links: Mapping[str, Path]) -> list[str]:
    """The flags with real folders, where the build names the links in its `sys/`."""

    def real(_: str, name: str) -> str:
        _, first, *rest = name.split("/")
        return str(links[first].joinpath(*rest))

    return search_path.map_paths(words, real)


def _write_generated(extension: Extension, folder: Path) -> list[Path]:
    """Write the files that only a build has. Return their folders."""
    written = []
    for path, text in extension.generated.items():
        written.append(folder / f"generated-{digest(extension.label(path.parent))[:8]}")
        write_if_changed(written[-1] / path.name, text)
    return written


def _openmp_header(target: Target, folder: Path, limit: float) -> list[str]:
    """clangd has no omp.h. The compiler's is linked alone, since its neighbours do not suit clang."""
    headers = (Path(top, "omp.h") for top in search_path.built_in(target.host, limit)["headers"])
    if header := next(filter(Path.exists, headers), None):
        link(folder / "openmp/omp.h", header)
    return ["-idirafter", str(folder / "openmp")]


def _as_hip(target: Target) -> list[str]:
    archs = [f"--offload-arch={arch}" for arch in target.archs[:1]]
    return ["-x", "hip", *_DEVICE, *archs, f"--rocm-path={target.toolchain.root}"]


def _as_cuda(target: Target, folder: Path) -> list[str]:
    root = target.toolchain.root
    # clang includes this header of cuRAND's in every CUDA file, though few need it.
    write_if_changed(folder / "cuda/curand_mtgp32_kernel.h", "")
    return [
        *("-x", "cuda", *_DEVICE, f"--cuda-path={root}", _LENIENT),
        *("--no-cuda-version-check", "-Wno-unknown-cuda-version"),
        # From CUDA 13 on, CUB and Thrust are in a folder that nvcc searches by default.
        *("-idirafter", str(root / "include/cccl"), "-idirafter", str(folder / "cuda")),
    ]
