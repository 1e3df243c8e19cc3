"""What CMake is told, so that it finds what it would find on a machine of a backend."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kernelwright.base import process
from kernelwright.base.cache import without_shell_characters
from kernelwright.base.files import link, write_if_changed
from kernelwright.base.text import read_text
from kernelwright.knowledge.backends import CUDA, ROCM
from kernelwright.machine.torch import Torch
from kernelwright.project.model import Supplied
from kernelwright.toolchain.host import find_ninja
from kernelwright.toolchain.model import Toolchain

_SCRIPTS = Path(__file__).with_name("child")
# CMake links a program to recognise a compiler, and a fetched HIP lacks the driver's libraries.
LENIENT_LINK = "-Wl,--allow-shlib-undefined"


@dataclass(frozen=True)
class Machine:
    variables: Mapping[str, object]
    env: process.Environment
    # Where torch, Python and the toolkit keep their headers and libraries.
    installations: tuple[Path, ...]
    header_folders: Mapping[Path, Supplied]


def machine_for(
    torch: Torch, toolkit: Toolchain | None, archs: Sequence[str], folder: Path
) -> Machine:
    """`toolkit` is None for the CPU, and where ROCm is not installed. `folder` is ours to write."""
    for package in _unpacked(toolkit, "tree/usr/lib/*/cmake/hip-lang"):
        toolkit = toolkit and _laid_out_as_amds(toolkit, package, folder / "rocm")
    pythons = ("Python_EXECUTABLE", "Python3_EXECUTABLE", "PYTHON_EXECUTABLE")
    tops = [toolkit.root, *([toolkit.home] if toolkit.home else ())] if toolkit else []
    # torch may come from another environment.
    sites = dict.fromkeys([*torch.python.parent.parent.glob("lib/*/site-packages"), torch.site])
    modules = (found for site in sites for found in site.glob("skbuild/resources/cmake"))
    packages = [torch.folder / "share/cmake", *sites, *tops, *_unpacked(toolkit, "tree/usr")]
    variables: dict[str, object] = {
        "CMAKE_MAKE_PROGRAM": find_ninja(),
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_EXPORT_COMPILE_COMMANDS": "ON",
        # CMake 4 refuses a project that asks for an older one, which CMake 3 would build.
        "CMAKE_POLICY_VERSION_MINIMUM": "3.5",
        "CMAKE_PROJECT_INCLUDE": _SCRIPTS / "after_project.cmake",
        "CMAKE_MODULE_PATH": ";".join(map(str, modules)),
        "PYTHON_INCLUDE_DIR": torch.python_include,
        **dict.fromkeys(pythons, torch.python),
    }
    programs = [torch.python.parent, *([toolkit.compiler.parent] if toolkit else ())]
    env: dict[str, str | None] = {
        **dict.fromkeys(("CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS")),
        **(toolkit.env if toolkit else {}),
        "PYTHONDONTWRITEBYTECODE": "1",
        "PATH": process.prepend(os.environ.get("PATH"), *programs),
        # As a variable of CMake's, a setup.py's own value would replace it.
        "CMAKE_PREFIX_PATH": process.prepend(os.environ.get("CMAKE_PREFIX_PATH"), *packages),
    }
    backend = toolkit.backend if toolkit else None
    if toolkit:
        variables["KERNELWRIGHT_TOOLKIT_HEADERS"] = toolkit.root / "include"
    if toolkit and backend is CUDA:
        variables |= _cuda_variables(torch, toolkit, archs)
        # nvcc looks for its libraries in lib64, and NVIDIA's pip packages have them in lib.
        env["LIBRARY_PATH"] = process.prepend(os.environ.get("LIBRARY_PATH"), *toolkit.library_dirs)
    elif torch.backend is not CUDA:
        # A CUDA torch's own package cannot be found without the toolkit.
        variables["CMAKE_CUDA_COMPILER"] = "NOTFOUND"
        env["CUDACXX"] = f"nvcc-is-not-used-for-{backend or 'this-backend'}"
        variables |= {f"CMAKE_DISABLE_FIND_PACKAGE_{n}": "ON" for n in ("CUDA", "CUDAToolkit")}
    if toolkit and backend is ROCM:
        variables |= _rocm_variables(toolkit, archs)
        env[ROCM.arch_variable] = ";".join(archs)
        # hipcc would look for a GPU.
        env["HCC_AMDGPU_TARGET"] = ",".join(archs)
    installations = (torch.folder, torch.site / "nvidia", Path(torch.python_include), *tops)
    return Machine(variables, env, installations, _header_folders(torch, toolkit))


def _header_folders(torch: Torch, toolkit: Toolchain | None) -> dict[Path, Supplied]:
    folders = {
        torch.include: Supplied.TORCH_HEADERS,
        torch.include / "torch/csrc/api/include": Supplied.TORCH_API_HEADERS,
        Path(torch.python_include): Supplied.PYTHON_HEADERS,
    }
    if toolkit:
        # A project may name the place where the toolkit is on most machines.
        usual = Path("/opt/rocm" if toolkit.backend is ROCM else "/usr/local/cuda")
        for top in (toolkit.root, usual, *_unpacked(toolkit, "tree/usr")):
            folders[top / "include"] = Supplied.TOOLKIT_HEADERS
    return {Path(os.path.realpath(folder)): kind for folder, kind in folders.items()}


def _cuda_variables(torch: Torch, toolkit: Toolchain, archs: Sequence[str]) -> dict[str, object]:
    variables: dict[str, object] = {
        "CMAKE_CUDA_COMPILER": toolkit.compiler,
        "CMAKE_CUDA_ARCHITECTURES": ";".join(dict.fromkeys(a.partition("_")[2] for a in archs)),
        "CUDAToolkit_ROOT": toolkit.env["CUDA_HOME"],
        "CUDA_TOOLKIT_ROOT_DIR": toolkit.env["CUDA_HOME"],
    }
    # FindCUDAToolkit needs libcudart.so, and NVIDIA's pip package has only libcudart.so.13.
    for runtime in (each for top in toolkit.library_dirs for each in top.glob("libcudart.so.??")):
        variables |= dict.fromkeys(("CUDA_CUDART", "CUDA_CUDART_LIBRARY"), runtime)
    if torch.backend is not CUDA:
        variables["Torch_DIR"] = _SCRIPTS
        variables["KERNELWRIGHT_TORCH_DIR"] = torch.folder / "share/cmake/Torch"
    return variables


def _rocm_variables(toolkit: Toolchain, archs: Sequence[str]) -> dict[str, object]:
    targets = ("CMAKE_HIP_ARCHITECTURES", "GPU_TARGETS", "AMDGPU_TARGETS")
    variables: dict[str, object] = dict.fromkeys(targets, ";".join(archs))
    variables["ROCM_PATH"] = toolkit.root
    if toolkit.home:
        variables["CMAKE_HIP_COMPILER_ROCM_ROOT"] = toolkit.root
    variables["CMAKE_HIP_FLAGS_INIT"] = f"--rocm-path={toolkit.root} {LENIENT_LINK}"
    variables["CMAKE_EXE_LINKER_FLAGS_INIT"] = LENIENT_LINK
    # CMake refuses hipcc, and wants the clang behind it.
    for clang in toolkit.parts[:1]:
        variables["CMAKE_HIP_COMPILER"] = clang
    variables["KERNELWRIGHT_ABSENT_TARGETS"] = ";".join(_targets_without_a_library(toolkit))
    return variables


def _laid_out_as_amds(toolkit: Toolchain, hip_lang: Path, root: Path) -> Toolchain:
    """A root of links to Debian's ROCm, with what that has elsewhere or not at all.

    CMake before 3.28 looks for `hip_lang` only in lib/cmake. Projects name amdclang++ and FindHIP.
    """
    for entry in toolkit.root.iterdir():
        for each in entry.iterdir() if entry.name in ("bin", "lib") else [entry]:
            link(root / each.relative_to(toolkit.root), each)
    for name in ("clang", "clang++"):
        link(root / f"bin/amd{name}", toolkit.parts[0].with_name(name))
    for module in hip_lang.parent.glob("hip/FindHIP*"):
        link(root / "lib/cmake/hip" / module.name, module)
    # The package finds its files from its own path, so a link to it would not do.
    config = "hip-lang-config.cmake"
    write_if_changed(root / "lib/cmake/hip-lang" / config, f"include([=[{hip_lang / config}]=])\n")
    plain = without_shell_characters(root)
    env = {**toolkit.env, **dict.fromkeys(("ROCM_PATH", "ROCM_HOME", "HIP_PATH"), str(plain))}
    return replace(toolkit, root=plain, compiler=plain / "bin/hipcc", env=env)


def _targets_without_a_library(toolkit: Toolchain) -> Iterator[str]:
    """Of hipBLAS and the like only the headers are fetched, and their packages would refuse that."""
    for file in _unpacked(toolkit, "tree/usr/lib/*/cmake/*/*-targets.cmake"):
        libraries, name = file.parents[2], file.parent.name
        if not (libraries / f"lib{name}.so").exists():
            yield from re.findall(rf"add_library\((\w+::{re.escape(name)}) SHARED", read_text(file))


def _unpacked(toolkit: Toolchain | None, pattern: str) -> list[Path]:
    """A toolchain made of Debian's packages has its CMake files outside its ROCm folder."""
    return sorted(toolkit.home.glob(pattern)) if toolkit and toolkit.home else []
