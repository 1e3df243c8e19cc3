"""The command lines that torch's own loader would use.

Everything outside the build folder is reached through links in its `sys/`. So no command
holds a path of this machine, or a character that a compiler's driver script could misread.
"""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from kernelwright.builder.target import Target
from kernelwright.knowledge.backends import CUDA, ROCM
from kernelwright.project.flags import options
from kernelwright.project.model import Extension, Supplied
from kernelwright.toolchain import archs
from kernelwright.toolchain.host import compiler_words

_DEPENDENCY_FLAG = re.compile(r"-M(M?D?|[PG]|[FTQ].*)|-Wp,-M(M?D),[^,]*", re.DOTALL)


def system_links(extension: Extension, target: Target, overlay: Path | None) -> dict[str, Path]:
    links = {}
    if extension.uses_torch and target.torch:
        links["torch"] = target.torch.folder
        links["python"] = Path(target.torch.python_include)
        if target.torch.prefix_include:
            links["prefix"] = target.torch.prefix_include
        if target.backend is CUDA and (target.torch.site / "nvidia").is_dir():
            links["nvidia"] = target.torch.site / "nvidia"
        # Newer ROCm releases keep hipCUB and rocThrust here, and torch looks here from 2.16 on.
        hipccl = target.toolchain.root / "include/hipccl"
        if target.backend is ROCM and target.torch.release >= (2, 16) and hipccl.is_dir():
            links["hipccl"] = hipccl
    if overlay:
        links["overlay"] = overlay
    # A toolchain under /usr is on the compilers' own path, and naming it breaks #include_next.
    if target.backend.is_gpu and target.toolchain.root != Path("/usr"):
        links[target.backend.name] = target.toolchain.root
    if target.toolchain.home:
        links["toolchain"] = target.toolchain.home
    return links


def common_flags(
    extension: Extension, target: Target, links: Mapping[str, Path], supplied: Supplied
) -> list[str]:
    flags = []
    torch = target.torch if extension.uses_torch else None
    if torch and Supplied.EXTENSION_NAME in supplied:
        flags.append(f"-DTORCH_EXTENSION_NAME={extension.module or extension.name}")
    if torch and Supplied.TORCH_HEADERS in supplied:
        if not extension.is_built_by_cmake:
            flags.append("-DTORCH_API_INCLUDE_EXTENSION_H")
        flags += torch.abi_flags
        if not torch.cxx11_abi:
            flags.append("-D_GLIBCXX_USE_CXX11_ABI=0")
        if target.cross and target.backend is CUDA:
            flags.append("-DC10_CUDA_NO_CMAKE_CONFIGURE_FILE")
    folders = (name for name, kind in header_folders(target, links).items() if kind in supplied)
    return [*flags, *(word for folder in folders for word in ("-isystem", f"sys/{folder}"))]


def header_folders(target: Target, links: Mapping[str, Path]) -> dict[str, Supplied]:
    """The include folders in `sys/`, in the order in which they are searched."""
    is_rocm_torch = target.backend is ROCM and not target.cross
    # A toolkit without cuBLAS and the like can use the ones that came with torch.
    with_torch = sorted(links["nvidia"].glob("*/include")) if "nvidia" in links else []
    folders = {
        "overlay": Supplied.TORCH_HEADERS,
        "torch/include": Supplied.TORCH_HEADERS,
        "torch/include/torch/csrc/api/include": Supplied.TORCH_API_HEADERS,
        **({"torch/include/THH": Supplied.TORCH_HEADERS} if is_rocm_torch else {}),
        f"{target.backend}/include": Supplied.TOOLKIT_HEADERS,
        "hipccl": Supplied.TOOLKIT_HEADERS,
        "prefix": Supplied.TORCH_HEADERS,
        "prefix/torch/csrc/api/include": Supplied.TORCH_API_HEADERS,
        **{f"nvidia/{each.parent.name}/include": Supplied.TOOLKIT_HEADERS for each in with_torch},
        "python": Supplied.PYTHON_HEADERS,
    }
    return {name: kind for name, kind in folders.items() if name.partition("/")[0] in links}


def without_dependency_flags(command: Sequence[str]) -> list[str]:
    """The build needs its own dependency file, and a project's `-MMD` or `-MF` would replace it."""
    kept: list[str] = []
    for word, *_ in options(command, "-M[FTQ]"):
        if not _DEPENDENCY_FLAG.fullmatch(word):
            kept.append(word)
        elif kept[-1] in ("-Xcompiler", "--compiler-options", "-Xpreprocessor"):
            kept.pop()
    return kept


def host_command(
    target: Target, common: Sequence[str], own: Sequence[str], supplied: Supplied
) -> list[str]:
    compiler = [str(target.host.compiler), *compiler_words()[1:]]
    if clang := target.clang_for(own):
        # From 18 on, clang would spell some of torch's templates otherwise than its libraries do.
        compiler = [str(clang), "-fclang-abi-compat=17"]
        # clang refuses this flag, and never makes such symbols.
        own = [flag for flag in own if flag != "-fno-gnu-unique"]
    return [
        *compiler,
        *common,
        *_pic(supplied),
        _standard(target),
        *_hip_flags(target, supplied),
        *own,
    ]


def device_command(
    extension: Extension,
    target: Target,
    common: Sequence[str],
    own: Sequence[str],
    supplied: Supplied,
) -> list[str]:
    backend, is_cmake = target.backend, extension.is_built_by_cmake
    start, arch_flags = [str(target.toolchain.compiler)], archs.flags(backend, target.archs)
    torch = target.torch if extension.uses_torch and Supplied.TORCH_GPU_FLAGS in supplied else None
    of_torch = (torch.nvcc_flags if backend is CUDA else torch.hipcc_flags) if torch else []
    # CMake leaves out torch's __*_NO_HALF_* defines.
    fixed = [flag for flag in of_torch if not (is_cmake and re.search(r"_NO_(HALF|BFLOAT)", flag))]
    if backend is CUDA:
        start += ["-ccbin", os.environ["CC"]] if os.environ.get("CC") else []
        pic = ["--compiler-options", "-fPIC"] if Supplied.PIC in supplied else []
        standard = [] if any(re.match(r"--?std\b", flag) for flag in own) else [_standard(target)]
        return [*start, *common, *fixed, *arch_flags, *pic, *own, *standard]
    if torch:
        # Only `load` defines WITH_HIP. A setup.py and CMake do not.
        of_load = [] if extension.placement or is_cmake else ["-DWITH_HIP"]
        fixed = [*of_load, *_hip_flags(target, supplied), *fixed]
    fixed += [*_pic(supplied), _standard(target), *arch_flags]
    if not any("gpu-rdc" in flag for flag in own):
        fixed.append("-fno-gpu-rdc")
    if target.toolchain.is_plain_clang:
        # hipcc's default. clang's is no optimisation.
        fixed.append("-O3")
    return [*start, *common, *fixed, *own, "-x", "hip"]


def _pic(supplied: Supplied) -> list[str]:
    return ["-fPIC"] if Supplied.PIC in supplied else []


def _standard(target: Target) -> str:
    return target.torch.standard if target.torch else "-std=c++17"


def _hip_flags(target: Target, supplied: Supplied) -> list[str]:
    torch = target.torch
    if Supplied.TORCH_GPU_FLAGS not in supplied:
        return []
    if torch is None:
        return ["-D__HIP_PLATFORM_AMD__=1"] if target.backend is ROCM else []
    flags = torch.hip_flags if ROCM in (target.backend, torch.backend) else []
    return [flag for flag in flags if flag != "-fPIC" or Supplied.PIC in supplied]
