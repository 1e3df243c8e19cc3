"""Why a symbol is undefined."""

from __future__ import annotations

import re

from kernelwright.checks import Code, Finding

_LIBRARIES = (
    *(("hipblasLt", "hipblaslt"), ("hipblaslt", "hipblaslt"), ("hipblas", "hipblas")),
    *(
        ("hipsparse", "hipsparse"),
        ("hiprtc", "hiprtc"),
        ("rocblas", "rocblas"),
        ("roctx", "roctx64"),
    ),
    *(("hip[A-Z]|__hip", "amdhip64"), ("cublasLt", "cublasLt"), ("cublas", "cublas")),
    *(
        ("cuda[A-Z]|__cuda", "cudart"),
        ("cu[A-Z]", "cuda"),
        ("nvrtc", "nvrtc"),
        ("GOMP_|omp_", "gomp"),
    ),
)
_OF_TORCH = re.compile(
    r"([a-zA-Z -]+ for |[\w:<>*& ]+ )?(at|c10|torch|caffe2|pybind11)::"
    r"|(aoti_)?torch_\w+$|THP|_ZN\w?\d(at|c10|torch)"
)
_OF_GPU_TORCH = re.compile(
    r"([a-zA-Z -]+ for )?(c10|at|torch)::(hip|cuda)::|at::CUDAGenerator|at::native::.*(cuda|hip)"
    r"|(aoti_torch_\w*|torch_(c10_|[gs]et_(current_)?)?)cuda\w*$"
    r"|at::detail::empty\w*_cuda"
    r"|_ZN\w?\d(c10|at|torch)\d(hip|cuda)"
)


def is_torch_symbol(symbol: str) -> bool:
    return bool(_OF_TORCH.match(symbol))


def needs_gpu_torch(symbol: str) -> bool:
    """Whether the symbol is in a library that only a ROCm or CUDA build of torch has."""
    return bool(_OF_GPU_TORCH.match(symbol))


def explain_undefined(symbol: str) -> Finding:
    """The likely cause and fix for an undefined symbol, given its demangled name."""
    for prefix, library in _LIBRARIES:
        if re.match(prefix, symbol):
            cause = f"{symbol} is undefined: lib{library} is not linked, or is too old to have it."
            fix = f'Add "-l{library}" to the link flags, and check the toolkit\'s version.'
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
