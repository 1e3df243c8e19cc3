"""Explains an undefined symbol, a missing library or a missing symbol version."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

from kernelwright.base.checks import Code, Finding
from kernelwright.knowledge.libraries import OTHER_SYMBOLS, ROCM_SYMBOLS

_TORCH_SYMBOL = re.compile(
    r"([a-zA-Z -]+ for |[\w:<>*& ]+ )?(at|c10|torch|caffe2|pybind11)::"
    r"|(aoti_)?torch_\w+$|THP|_ZN\w?\d(at|c10|torch)"
)
_GPU_TORCH_SYMBOL = re.compile(
    r"([a-zA-Z -]+ for )?(c10|at|torch)::(hip|cuda)::|at::CUDAGenerator|at::native::.*(cuda|hip)"
    r"|(aoti_torch_\w*|torch_(c10_|[gs]et_(current_)?)?)cuda\w*$"
    r"|at::detail::empty\w*_cuda"
    r"|_ZN\w?\d(c10|at|torch)\d(hip|cuda)"
)
_HIDDEN_IN_TORCH = re.compile(r"at::cuda::blas::(b?gemm\w*|gemv|v?dot|int8_gemm|scaled_gemm)\b")
_TOOLKIT_LIBRARY = re.compile(
    r"lib(amdhip64|hip|roc|hsa-|cudart|cublas|cusparse|cusolver|cufft|curand)"
)
_SAME_TOOLKIT = "Rebuild it with the toolkit that is installed, or install the one that built it."
_MATCH_ROCM = (
    "torch loads its own copy of ROCm's libraries: build with that version of ROCm, "
    "install a torch for the ROCm that built this, or avoid the function."
)


def is_torch_symbol(symbol: str) -> bool:
    return bool(_TORCH_SYMBOL.match(symbol))


def needs_gpu_torch(symbol: str) -> bool:
    """Whether the symbol is in a library that only a ROCm or CUDA build of torch has."""
    return bool(_GPU_TORCH_SYMBOL.match(symbol)) and not _HIDDEN_IN_TORCH.search(symbol)


def explain_library(name: str, other_version: Path | None) -> Finding:
    if other_version and _TOOLKIT_LIBRARY.match(name):
        cause = f"{name} is needed, but the toolkit here is another version: {other_version}."
        return Finding(Code.TOOLKIT_SKEW, cause, _SAME_TOOLKIT)
    fix = "Install it, or add its folder to LD_LIBRARY_PATH or to the link's -Wl,-rpath."
    return Finding(Code.UNDEFINED_SYMBOL, f"{name} is needed but not found.", fix)


def explain_version(version: str, library: Path) -> Finding:
    cause = f"{version} of {library} is needed but missing."
    if _TOOLKIT_LIBRARY.match(library.name):
        return Finding(Code.TOOLKIT_SKEW, cause, _SAME_TOOLKIT)
    fix = "Build with an older compiler, or load it with a newer C and C++ library."
    return Finding(Code.HOST_TOOLCHAIN, cause, fix)


def explain_undefined(symbol: str, loaded: Mapping[str, Path] | None = None) -> Finding:
    """The likely cause and fix for an undefined symbol, given its demangled name.

    `loaded` gives the file of each library that is known to load. A log does not tell.
    """
    # HIP renames a function in this way when a release changes its arguments.
    if renamed := re.fullmatch(r"hip\w+R(\d\d)(\d\d)", symbol):
        cause = (
            f"{symbol} came with HIP {int(renamed[1])}.{int(renamed[2])}; this runtime is older."
        )
        return Finding(Code.TOOLKIT_SKEW, cause, _SAME_TOOLKIT)
    if library := _library_of(symbol, ROCM_SYMBOLS):
        return _explain_rocm_symbol(symbol, library, loaded or {})
    if library := _library_of(symbol, OTHER_SYMBOLS):
        cause = f"{symbol} is undefined: lib{library} is not linked, or is too old to have it."
        fix = f'Add "-l{library}" to the link flags, and check the toolkit\'s version.'
        return Finding(Code.UNDEFINED_SYMBOL, cause, fix)
    if hidden := _HIDDEN_IN_TORCH.search(symbol):
        cause = f"torch declares {hidden[0]} in a header, but no build of it exports that."
        fix = "Call at::mm or at::bmm, or cuBLAS with at::cuda::getCurrentCUDABlasHandle()."
        return Finding(Code.UNDEFINED_SYMBOL, cause, fix)
    if is_torch_symbol(symbol):
        old_abi = re.search(r"std::string\b|std::basic_string<", symbol)
        other = "the pre-C++11 ABI" if old_abi else "another torch, or another C++ ABI"
        cause = f"{symbol} is not in this torch: the library was built for {other}."
        fix = (
            "Rebuild against the torch that runs (with pip: `--no-build-isolation --no-cache-dir`)."
        )
        return Finding(Code.UNDEFINED_SYMBOL, cause, fix)
    cause = f"{symbol} is declared and used, but no source or library defines it."
    fix = "Add the source that defines it, and check that its signature matches the declaration."
    return Finding(Code.UNDEFINED_SYMBOL, cause, fix)


def _library_of(symbol: str, libraries: Mapping[str, str]) -> str | None:
    name = re.sub(r"^(?:vtable|typeinfo) for ", "", symbol)
    return next((library for start, library in libraries.items() if re.match(start, name)), None)


def _explain_rocm_symbol(symbol: str, library: str, loaded: Mapping[str, Path]) -> Finding:
    for name, path in loaded.items():
        if name.startswith(f"lib{library}.so"):
            cause = (
                f"{symbol} is not in the lib{library} that loads, {path}. "
                "That copy is most likely older than the headers that this was built with."
            )
            return Finding(Code.UNDEFINED_SYMBOL, cause, _MATCH_ROCM)
    # The flag may already be there: a linker drops a library that defines none of the names.
    cause = (
        f"{symbol} is undefined: either lib{library} is not linked, "
        "or the copy in use is older than the headers."
    )
    fix = f'Add "-l{library}" to the link flags if it is missing. If it is there, {_MATCH_ROCM}'
    return Finding(Code.UNDEFINED_SYMBOL, cause, fix)
