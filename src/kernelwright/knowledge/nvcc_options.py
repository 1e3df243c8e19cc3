"""nvcc's options: which ones hipcc lacks, which take a value, and what replaces them on ROCm."""

from __future__ import annotations

import re

# The starts of the options that only nvcc has. A pattern, to embed in those for compiler errors.
NVCC_ONLY = (
    r"(?:-{1,2}(?:ptxas|expt|use_fast_math|gencode|generate-|lineinfo|maxrreg|threads|arch|ccbin"
    r"|X(?:ptxas|compiler|cudafe|fatbin)|compiler-|extended-lambda|rdc|relocatable|default-stream"
    r"|fmad|ftz|prec-|allow-unsupported|diag.suppress|forward-unknown|resource-usage|res-usage"
    r"|keep|G\b|compress|split-compile|static-global|extra-device)"
    r"|--optimize|-t\d*(?: |$)|-code\b|--gpu-(?:architecture|code)\b|-Xnvlink"
    r"|--(?:source-in-ptx|device-debug|disable-warnings|display-error-number)\b)"
)
# clang only warns about these. It rejects nvcc's other options.
_TOLERATED = r"-lineinfo|-Xcompiler$"
TAKES_A_VALUE = (
    r"-{1,2}(X(?!clang)\w+|gencode|generate-code|arch|gpu-architecture|threads|t|maxrregcount|ccbin"
    r"|rdc|(ptxas|compiler)-options|default-stream|diag-suppress|split-compile|optimize"
    r"|code|gpu-code|relocatable-device-code|fmad|ftz|prec-(div|sqrt)|keep-dir|compiler-bindir)"
)
# The options for a separate device link. The first two take a value.
DEVICE_LINK = re.compile(
    r"(-rdc|--relocatable-device-code)(=.*)?|-d(c|w|link|lto)|--device-(c|w|link)|--dlink-time-opt"
)
# Dropping one of these would change what the code does, so each has its own advice.
_ADVICE = {
    r"-{1,2}(rdc|relocatable-device-code)(?![= ]false)|-(dc|dlink)\b|--device-(c|link)\b": (
        "On ROCm, compile with -fgpu-rdc and link with hipcc, or put device functions in headers."
    ),
    r"-{1,2}default-stream(?![= ]legacy)": "On ROCm pass -fgpu-default-stream=per-thread instead.",
    r"-{1,2}fmad[= ]false": "On ROCm pass -ffp-contract=off instead.",
    r"-{1,2}(Xcompiler|compiler-options)[= ].*(-fopenmp|-[DIU]|-m|-include)": (
        "On ROCm pass the host compiler's options directly, since hipcc is one compiler for both."
    ),
}


def is_nvcc_option(word: str) -> bool:
    return bool(re.match(NVCC_ONLY, word))


def hipcc_refuses(word: str) -> bool:
    return is_nvcc_option(word) and not re.match(_TOLERATED, word)


def takes_a_value(word: str) -> bool:
    """Whether the option's value is the next word."""
    return bool(re.fullmatch(TAKES_A_VALUE, word))


def advice_for(option: str) -> str:
    """What to pass on ROCm in place of an option and its value. Empty if it can just be dropped."""
    return next((text for pattern, text in _ADVICE.items() if re.match(pattern, option)), "")
