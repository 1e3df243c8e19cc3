"""What a script sees on a Linux machine with each vendor's torch."""

from __future__ import annotations

import re
from dataclasses import replace

from kernelwright.port.scripts.values import Value, known

_ROCM_WORD = re.compile(r"(?<![a-z])(rocm|hip|hipcc|amd)(?![a-z]|64)", re.I)
_NVIDIA_NAME = re.compile(r"_?is_(cuda|nvidia)\w*", re.I)
_NEGATIVE = re.compile(r"(?<![a-z])(no|not|skip|disable|without)(?![a-z])", re.I)
_CUDA_FACT = re.compile(r"(?:^|cpp_extension\.)(CUDA_HOME)$|^(torch\.version\.cuda)$")
_ROCM_FACT = re.compile(r"torch\.version\.(hip|rocm)|.*\b(ROCM_HOME|HIP_HOME|IS_HIP_EXTENSION)")
_PLATFORM = {
    "os.name": "posix",
    "sys.platform": "linux",
    "platform.system()": "Linux",
    "torch.utils.cpp_extension.IS_WINDOWS": False,
}


def names_rocm(text: str) -> bool:
    return bool(_ROCM_WORD.search(text))


def imported(name: str, on_rocm: bool) -> Value:
    if fact := _CUDA_FACT.search(name):
        return cuda_only(fact[1] or fact[2], on_rocm)
    if _ROCM_FACT.fullmatch(name):
        return Value(truth=True) if on_rocm else known(None)
    return known(_PLATFORM[name]) if name in _PLATFORM else Value(name=name)


def cuda_only(what: str, on_rocm: bool) -> Value:
    return Value(False, None, lacks=what) if on_rocm else Value(truth=True)


def compare_releases(left: str, right: str, installed: tuple[int, int]) -> int:
    """-1 or 1 if `left` names torch's version, and that is below or above `right`. Otherwise 0."""
    release = re.search(r"""(?:^|[\[("'])([0-3])(?:\.|, ?)(\d+)""", right)
    if (
        not release
        or not re.search(r"torch[._]*ver", left, re.I)
        or re.search("cuda|hip|rocm", left)
    ):
        return 0
    other = int(release[1]), int(release[2])
    return (installed > other) - (installed < other)


def guessed(value: Value, name: str, on_rocm: bool, knows_rocm: bool) -> Value:
    """Take a name such as `is_rocm` at its word, where its value cannot be worked out."""
    if value.truth is not None or value.node:
        return value
    if names_rocm(name):
        return replace(value, truth=on_rocm != bool(_NEGATIVE.search(name)), probes=())
    if knows_rocm and _NVIDIA_NAME.fullmatch(name):
        return replace(value, truth=not on_rocm, probes=())
    return value
