"""Picks from a command for nvcc, hipcc or GCC the flags that change how clang reads a file.

It keeps what it knows and drops the rest, since clangd reports a flag that it does not know.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from kernelwright.knowledge.nvcc_options import takes_a_value

_LONG_NAMES = {
    "--define-macro": "-D",
    "--undefine-macro": "-U",
    "--include-path": "-I",
    "--include-directory": "-I",
    "--system-include": "-isystem",
    "--pre-include": "-include",
    "--include": "-include",
    "--imacros": "-imacros",
    "--std": "-std",
}
_WITH_VALUE = re.compile(
    r"(-[DUI]|-isystem|-iquote|-idirafter|-include(?!-)|-imacros|-std\b|--sysroot)=?(.*)", re.DOTALL
)
_PASSED_ON = re.compile(r"(?:(?:-Xcompiler|--compiler-options)(?:=|$)|-Wp,)(.*)", re.DOTALL)
_PLAIN = re.compile(
    r"-Wno-[\w+-]+|-w|-pthread|-f(gpu-rdc|ms-extensions|(un)?signed-char)"
    r"|-march=[\w.+-]+|-m(no-)?(avx|sse|ssse|amx|bmi|fma|f16c)[\w.-]*"
)


def for_clang(flags: Sequence[str]) -> Iterator[str]:
    words = iter(flags)
    for word in words:
        name, equals, rest = word.partition("=")
        if option := _WITH_VALUE.fullmatch(_LONG_NAMES.get(name, name) + equals + rest):
            value = option[2] or next(words, "")
            yield from [f"-std={value}"] if option[1] == "-std" else [option[1], value]
        elif passed := _PASSED_ON.fullmatch(word):
            yield from for_clang(re.split(r"[,\s]+", (passed[1] or next(words, "")).strip("'\"")))
        elif _PLAIN.fullmatch(word):
            yield word
        elif takes_a_value(word) or word in ("-Xclang", "-mllvm"):
            next(words, None)
