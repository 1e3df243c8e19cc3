"""The command lines that torch's own loader would use.

Everything outside the build folder is reached through links in its `sys/`. So no command
holds a path of this machine, or a character that a compiler's driver script could misread.
"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from kernelwright.backends import CUDA, ROCM
from kernelwright.builder.target import Target
from kernelwright.project.model import Extension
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


def common_flags(extension: Extension, target: Target, links: dict[str, Path]) -> list[str]:
    flags, folders = [], []
    if extension.uses_torch and target.torch:
        flags = [f"-DTORCH_EXTENSION_NAME={extension.module or extension.name}"]
        if not extension.is_built_by_cmake:
            flags.append("-DTORCH_API_INCLUDE_EXTENSION_H")
        flags += target.torch.abi_flags
        if not target.torch.cxx11_abi:
            flags.append("-D_GLIBCXX_USE_CXX11_ABI=0")
        if target.cross and target.backend is CUDA:
            flags.append("-DC10_CUDA_NO_CMAKE_CONFIGURE_FILE")
        folders = ["overlay"] if "overlay" in links else []
        folders += ["torch/include", "torch/include/torch/csrc/api/include"]
        if target.backend is ROCM and not target.cross:
            folders.append("torch/include/THH")
    if target.backend.name in links:
        folders.append(f"{target.backend}/include")
    if "hipccl" in links:
        folders.append("hipccl")
    if "prefix" in links:
        folders += ["prefix", "prefix/torch/csrc/api/include"]
    if "nvidia" in links:
        # A toolkit without cuBLAS and the like can use the ones that came with torch.
        found = sorted(links["nvidia"].glob("*/include"))
        folders += [f"nvidia/{folder.parent.name}/include" for folder in found]
    if "python" in links:
        folders.append("python")
    return [*flags, *(word for folder in folders for word in ("-isystem", f"sys/{folder}"))]


def without_dependency_flags(command: Sequence[str]) -> list[str]:
    """The build needs its own dependency file, and a project's `-MMD` or `-MF` would spoil that."""
    kept: list[str] = []
    words = iter(command)
    for word in words:
        if not _DEPENDENCY_FLAG.fullmatch(word):
            kept.append(word)
            continue
        if kept[-1] in ("-Xcompiler", "--compiler-options", "-Xpreprocessor"):
            kept.pop()
        if word in ("-MF", "-MT", "-MQ"):
            next(words, None)
    return kept


def host_command(target: Target, common: Sequence[str], own: Sequence[str]) -> list[str]:
    compiler = [str(target.host.compiler), *compiler_words()[1:]]
    if clang := target.clang_for(own):
        # From 18 on, clang would spell some of torch's templates otherwise than its libraries do.
        compiler = [str(clang), "-fclang-abi-compat=17"]
        # clang refuses this flag, and never makes such symbols.
        own = [flag for flag in own if flag != "-fno-gnu-unique"]
    return [*compiler, *common, "-fPIC", _standard(target), *_hip_flags(target), *own]


def device_command(
    extension: Extension, target: Target, common: Sequence[str], own: Sequence[str]
) -> list[str]:
    return _DEVICE_COMMANDS[target.backend](extension, target, common, own)


def _hipcc_command(
    extension: Extension, target: Target, common: Sequence[str], own: Sequence[str]
) -> list[str]:
    fixed = []
    if extension.uses_torch and target.torch:
        torch_flags = _for_extension(extension, target.torch.hipcc_flags)
        # Only `load` defines this. A setup.py and CMake do not.
        if not (extension.placement or extension.is_built_by_cmake):
            fixed.append("-DWITH_HIP")
        fixed += [*_hip_flags(target), *torch_flags]
    fixed += ["-fPIC", _standard(target), *archs.flags(target.backend, target.archs)]
    if not any("gpu-rdc" in flag for flag in own):
        fixed.append("-fno-gpu-rdc")
    if target.toolchain.is_plain_clang:
        # hipcc's default. clang's is no optimisation.
        fixed.append("-O3")
    return [str(target.toolchain.compiler), *common, *fixed, *own, "-x", "hip"]


def _nvcc_command(
    extension: Extension, target: Target, common: Sequence[str], own: Sequence[str]
) -> list[str]:
    command = [str(target.toolchain.compiler)]
    if os.environ.get("CC"):
        command += ["-ccbin", os.environ["CC"]]
    command += common
    if extension.uses_torch and target.torch:
        command += _for_extension(extension, target.torch.nvcc_flags)
    command += [*archs.flags(target.backend, target.archs), "--compiler-options", "-fPIC", *own]
    if not any(re.match(r"--?std\b", flag) for flag in own):
        command.append(_standard(target))
    return command


_DEVICE_COMMANDS = {ROCM: _hipcc_command, CUDA: _nvcc_command}


def _for_extension(extension: Extension, flags: Sequence[str]) -> list[str]:
    """torch's device flags, less the __*_NO_HALF_* defines if CMake would omit them."""
    return [
        f for f in flags if not (extension.is_built_by_cmake and re.search(r"_NO_(HALF|BFLOAT)", f))
    ]


def _standard(target: Target) -> str:
    return target.torch.standard if target.torch else "-std=c++17"


def _hip_flags(target: Target) -> list[str]:
    torch = target.torch
    if torch is None:
        return ["-D__HIP_PLATFORM_AMD__=1"] if target.backend is ROCM else []
    return torch.hip_flags if ROCM in (target.backend, torch.backend) else []
