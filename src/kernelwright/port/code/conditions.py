"""The macros of each compiler pass, and whether an `#if` holds in it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from enum import Enum, IntEnum
from functools import lru_cache

from tree_sitter import Node

from kernelwright.base.versions import Release
from kernelwright.knowledge.gpu_targets import wave_size
from kernelwright.port.code.syntax import parse, part, text
from kernelwright.port.code.values import Names, expression, value_of
from kernelwright.port.model import Platform
from kernelwright.project.flags import HIP_MACROS, HIPCC_MACROS, options


class Unset(Enum):
    UNDEFINED = "undefined"
    # It depends on a condition of unknown value, or on a header that is not the project's.
    UNKNOWN = "unknown"


class WhatIf(IntEnum):
    """The passes of other builds, which ROCm's are compared with. Each is an index."""

    CUDA_HOST = 0
    SM_52 = 1
    SM_75 = 2
    SM_80 = 3
    SM_90 = 4
    SM_100 = 5
    SM_120 = 6
    # ROCm, less the macros that say so. What it reads, ROCm gets merely for not being CUDA.
    UNNAMED = 7
    # A device's pass with the macros that HIP has since dropped.
    OLD_HIP = 8


# Each macro's replacement text.
Macros = Mapping[str, str | Unset]

OLD_PLATFORM_MACRO = "__HIP_PLATFORM_HCC__"
WAVE_SIZE_MACROS = ("__AMDGCN_WAVEFRONT_SIZE", "__AMDGCN_WAVEFRONT_SIZE__")
# What CUDA's compiler, its headers or kernel-builder define, and nothing does on ROCm.
CUDA_MACRO = re.compile(
    r"__CUDA_ARCH\w*|__CUDACC_VER\w+|__NVCC__|CUDA_KERNEL|CU(DA|DART|BLAS|SPARSE)_VERSION"
)
_UNDEFINED_UNLESS_GIVEN = re.compile(
    r"__(gfx[0-9a-f]+|GFX\d+)__|__HIP_DEVICE_COMPILE__"
    rf"|{CUDA_MACRO.pattern}|__CUDA(CC_\w+|__|BE__)|__NVCOMPILER|__(CLION|VSCODE)_IDE__"
    r"|__HIP_PLATFORM_(NVIDIA|NVCC|HCC)__|__HIPCC_RTC__|__HIP(CC)?__|__CUDACC__"
    r"|(CPU|METAL|XPU)_KERNEL|_?WIN(32|64)|_MSC_VER|__APPLE__|__aarch64__"
)
_NAMES_ROCM = re.compile(
    r"(?<![A-Z\d])(ROCM|HIP(CC|BLAS\w*)?|AMD(GCN|GPU)?|GFX\d\w*)(?![A-Z\d])", re.I
)
_NAME = re.compile(r"\b(?!(?:defined|and|or|not)\b)[A-Za-z_]\w*")
_OPERATOR_WORDS = {"and": "&&", "or": "||", "not": "!"}
# What the grammar does not know in a condition.
_NOT_PARSED = re.compile(r"\b(?:and|or|not)\b|__has_include\s*\([^()]*\)")
# For a macro that is defined, with an unknown value.
_SOME_VALUE = "some_value"
_EVERYWHERE = dict.fromkeys(("__cplusplus", "__GNUC__", "__linux__"), _SOME_VALUE)
_CUDA_RELEASE = (12, 9)


def names_rocm(macro: str) -> bool:
    """Whether a macro, of the toolchain or of the project, says that the build is for ROCm."""
    return bool(_NAMES_ROCM.search(macro))


def macros_of_passes(platform: Platform, flags: Iterable[str], *, on_device: bool) -> list[Macros]:
    """The macros of each `WhatIf`, then of ROCm's host pass, then of its pass for each target.

    A file for the host's compiler has the host's macros in place of a device's.
    """
    own, archs = from_flags(flags), platform.archs
    undefined = dict.fromkeys(platform.cuda_only_macros, Unset.UNDEFINED)
    host = {**_of_rocm(platform.hip, on_device=on_device), **undefined, **own}
    # hipify renames CUDA_VERSION to this, which torch defines for its own build only.
    if "TORCH_HIP_VERSION" in own:
        host["CUDA_VERSION"] = own["TORCH_HIP_VERSION"]
    targets = {arch: {**host, **(_of_target(arch) if on_device else {})} for arch in archs}

    widest = max(archs, key=wave_size)
    old_hip = {OLD_PLATFORM_MACRO: "1", **targets[widest]}
    if on_device:
        old_hip |= dict.fromkeys(WAVE_SIZE_MACROS, str(wave_size(widest)))
    for_cuda = {**platform.cuda_only_macros, **own}
    what_ifs = {WhatIf.UNNAMED: _without_rocm(host), WhatIf.OLD_HIP: old_hip}
    return [
        *(
            what_ifs.get(each) or _without_rocm({**_of_cuda(each, on_device=on_device), **for_cuda})
            for each in WhatIf
        ),
        host,
        *(targets[arch] for arch in archs),
    ]


def _of_rocm(hip: Release, *, on_device: bool) -> Macros:
    macros: dict[str, str | Unset] = {
        **_EVERYWHERE,
        **dict.fromkeys(HIP_MACROS, "1"),
        "ROCM_KERNEL": _SOME_VALUE,
        "HIP_VERSION_MAJOR": str(hip[0]),
        "HIP_VERSION_MINOR": str(hip[1]),
        "HIP_VERSION": str(hip[0] * 10_000_000 + hip[1] * 100_000),
        # hipify renames this to USE_ROCM, and __CUDACC__ to __HIPCC__.
        "USE_CUDA": "1",
    }
    if on_device:
        compiler = ("__HIPCC__", "__CUDACC__", "__HIP__", "__clang__")
        macros |= dict.fromkeys((*HIPCC_MACROS, *compiler), "1")
        if hip >= (7, 0):
            macros |= dict.fromkeys(WAVE_SIZE_MACROS, Unset.UNDEFINED)
    return macros


def _of_cuda(what_if: WhatIf, *, on_device: bool) -> Macros:
    major, minor = _CUDA_RELEASE
    macros: dict[str, str | Unset] = {
        **_EVERYWHERE,
        **dict.fromkeys(("CUDA_VERSION", "CUDART_VERSION"), str(major * 1000 + minor * 10)),
        **dict.fromkeys(("CUBLAS_VERSION", "CUSPARSE_VERSION"), _SOME_VALUE),
        **dict.fromkeys(("USE_CUDA", "CUDA_KERNEL"), "1"),
    }
    if on_device:
        macros |= {
            **dict.fromkeys(("__CUDACC__", "__NVCC__"), "1"),
            **dict.fromkeys(("__CUDACC_VER_BUILD__", "__CUDA_ARCH_LIST__"), _SOME_VALUE),
            "__CUDACC_VER_MAJOR__": str(major),
            "__CUDACC_VER_MINOR__": str(minor),
            "__clang__": Unset.UNDEFINED,
        }
    if on_device and what_if is not WhatIf.CUDA_HOST:
        capability = int(what_if.name.removeprefix("SM_"))
        macros["__CUDA_ARCH__"] = str(capability * 10)
        if capability >= 90:
            macros[f"__CUDA_ARCH_FEAT_SM{capability}_ALL"] = "1"
    return macros


def _without_rocm(macros: Macros) -> Macros:
    others = {name: value for name, value in macros.items() if not names_rocm(name)}
    return {**others, "__HIP_PLATFORM_AMD__": Unset.UNDEFINED}


def _of_target(arch: str) -> dict[str, str]:
    arch = arch.partition(":")[0]
    names = (f"__{arch}__", f"__{arch[:-2].upper()}__", "__HIP_DEVICE_COMPILE__", "__AMDGCN__")
    return dict.fromkeys(names, "1")


def from_flags(flags: Iterable[str]) -> Macros:
    macros: dict[str, str | Unset] = {}
    for option in map("".join, options(flags, "-[DU]")):
        name, equals, value = option[2:].partition("=")
        if option.startswith("-D"):
            macros[name] = value if equals else "1"
        elif option.startswith("-U"):
            macros[name] = Unset.UNDEFINED
    return macros


def holds(condition: str, macros: Macros) -> bool | None:
    """Whether the condition of an `#if` is true. None if that is unknown."""

    def meaning(name: Node) -> tuple[Node, Names] | None:
        found = _replacement(text(name), macros)
        if found is Unset.UNKNOWN:
            return None
        node = expression("0" if found is Unset.UNDEFINED else found)
        return (node, names) if node else None

    def is_defined(name: str) -> bool | None:
        found = _replacement(name, macros)
        return None if found is Unset.UNKNOWN else found is not Unset.UNDEFINED

    names = Names(meaning, is_defined)
    value = value_of(parsed(condition), names)
    return None if value is None else bool(value)


def names_in(condition: str) -> tuple[str, ...]:
    return tuple(_NAME.findall(condition))


def _replacement(name: str, macros: Macros) -> str | Unset:
    if (given := macros.get(name)) is not None:
        return given
    is_foreign = names_rocm(name) and macros.get("__HIP_PLATFORM_AMD__") is Unset.UNDEFINED
    is_undefined = is_foreign or _UNDEFINED_UNLESS_GIVEN.fullmatch(name)
    return Unset.UNDEFINED if is_undefined else Unset.UNKNOWN


@lru_cache(maxsize=4096)
def parsed(condition: str) -> Node | None:
    """The tree of a condition. Its nodes are as far apart as in the text."""
    plain = _NOT_PARSED.sub(
        lambda match: _OPERATOR_WORDS.get(match[0], _SOME_VALUE).ljust(len(match[0])), condition
    )
    root = parse(f"#if {plain}\n#endif\n".encode(errors="surrogateescape"))
    return None if root.has_error else part(root.named_children[0], "condition")
