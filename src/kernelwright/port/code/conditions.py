"""The macros of each compiler pass, and whether an `#if` holds in it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum
from functools import lru_cache

from tree_sitter import Node

from kernelwright.port.code.syntax import parse, part, text
from kernelwright.port.code.values import Names, expression, value_of
from kernelwright.project.flags import HIP_MACROS, HIPCC_MACROS
from kernelwright.versions import Release


class Unset(Enum):
    UNDEFINED = "undefined"
    # It depends on a condition that cannot be told, or on a header that is not the project's.
    UNKNOWN = "unknown"


# Each macro's replacement text.
Macros = Mapping[str, str | Unset]

TARGET_MACRO = r"__(?:gfx[0-9a-f]+|GFX\d+)__|__HIP_DEVICE_COMPILE__"
_NEVER_ON_ROCM = re.compile(
    rf"{TARGET_MACRO}|__CUDA(_ARCH\w*|CC_\w+|__|BE__)|__NVCC__|__NVCOMPILER|CUDART_VERSION"
    r"|__HIP_PLATFORM_(NVIDIA|NVCC|HCC)__|__HIPCC_RTC__|__HIP(CC)?__|__CUDACC__"
    r"|(CUDA|CPU|METAL|XPU)_KERNEL|_?WIN(32|64)|_MSC_VER|__APPLE__|__aarch64__"
)
# A value that is defined, though which it is cannot be told.
_SOME_VALUE = "some_value"


def rocm_passes(hip: Release, archs: Sequence[str], *, on_device: bool) -> list[Macros]:
    """The macros of the host's pass, and then of the pass for each GPU target.

    A file for the host's compiler has the host's macros in all of them.
    """
    host: dict[str, str | Unset] = {
        **dict.fromkeys(HIP_MACROS, "1"),
        **dict.fromkeys(("__cplusplus", "__GNUC__", "__linux__", "ROCM_KERNEL"), _SOME_VALUE),
        "HIP_VERSION_MAJOR": str(hip[0]),
        "HIP_VERSION_MINOR": str(hip[1]),
        "HIP_VERSION": str(hip[0] * 10_000_000 + hip[1] * 100_000),
        # hipify renames these to macros of ROCm's.
        "USE_CUDA": "1",
        "CUDA_VERSION": str(hip[0] * 100 + hip[1]),
    }
    if not on_device:
        return [host] * (len(archs) + 1)
    host |= dict.fromkeys((*HIPCC_MACROS, "__HIPCC__", "__CUDACC__", "__HIP__", "__clang__"), "1")
    if hip >= (7, 0):
        host |= dict.fromkeys(
            ("__AMDGCN_WAVEFRONT_SIZE", "__AMDGCN_WAVEFRONT_SIZE__"), Unset.UNDEFINED
        )
    return [host, *({**host, **_of_target(arch.partition(":")[0])} for arch in archs)]


def _of_target(arch: str) -> dict[str, str]:
    names = (f"__{arch}__", f"__{arch[:-2].upper()}__", "__HIP_DEVICE_COMPILE__", "__AMDGCN__")
    return dict.fromkeys(names, "1")


def from_flags(flags: Iterable[str]) -> Macros:
    macros: dict[str, str | Unset] = {}
    words = iter(flags)
    for word in words:
        option = word + next(words, "") if word in ("-D", "-U") else word
        name, equals, value = option[2:].partition("=")
        if option.startswith("-D"):
            macros[name] = value if equals else "1"
        elif option.startswith("-U"):
            macros[name] = Unset.UNDEFINED
    return macros


def holds(condition: str, macros: Macros) -> bool | None:
    """Whether the condition of an `#if` is true. None if that cannot be told."""

    def replacement(name: str) -> str | Unset:
        usual = Unset.UNDEFINED if _NEVER_ON_ROCM.fullmatch(name) else Unset.UNKNOWN
        return macros.get(name, usual)

    def meaning(name: Node) -> tuple[Node, Names] | None:
        found = replacement(text(name))
        if found is Unset.UNKNOWN:
            return None
        node = expression("0" if found is Unset.UNDEFINED else found)
        return (node, names) if node else None

    def is_defined(name: str) -> bool | None:
        found = replacement(name)
        return None if found is Unset.UNKNOWN else found is not Unset.UNDEFINED

    names = Names(meaning, is_defined)
    value = value_of(_parsed(condition), names)
    return None if value is None else bool(value)


@lru_cache(maxsize=4096)
def _parsed(condition: str) -> Node | None:
    # The grammar does not know a header's name as an argument.
    plain = re.sub(r"__has_include\s*\([^()]*\)", _SOME_VALUE, condition)
    root = parse(f"#if {plain}\n#endif\n".encode(errors="surrogateescape"))
    return None if root.has_error else part(root.named_children[0], "condition")
