"""Why a header was not found: the project's mistake, or a part that this machine lacks."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from kernelwright.base.checks import Code, Finding
from kernelwright.cpp.lexer import lex
from kernelwright.diagnose.logs.build_facts import BuildFacts
from kernelwright.diagnose.logs.messages import Error
from kernelwright.diagnose.logs.names import is_renamed
from kernelwright.diagnose.logs.torch_errors import removal_finding
from kernelwright.diagnose.submodules import FETCH_SUBMODULES
from kernelwright.knowledge.cuda_names import header_workaround, hip_header
from kernelwright.knowledge.libraries import ROCM_PACKAGES
from kernelwright.knowledge.shared_messages import WHAT_IS_HIPIFIED
from kernelwright.knowledge.torch_removals import removed_header

_NOT_FOUND = re.compile(
    r"'([^']+)' file not found|^(.+): No such file or directory|cannot open source file \"([^\"]+)\""
)
_STANDARD_HEADER = re.compile(
    r"c(math|stdlib|stdint|stddef|string|assert|stdio)|algorithm|complex|iostream|limits|memory"
    r"|new|string|type_traits|utility|vector|stdlib\.h|math\.h"
)
_CUDA_HEADER = re.compile(
    r"(cuda(_runtime(_api)?|_fp(4|6|8|16)|_bf16|_profiler_api)?|cublas(_v2|_api|Lt|Xt)?"
    r"|cusparse(_v2|Lt)?|cusolver(Dn|Sp|_common)|curand(_kernel|_normal|_uniform|_philox4x32_x)?"
    r"|cufft(Xt|w)?|cudnn(_\w+)?|cuComplex|driver_types|vector_types|math_constants"
    r"|cooperative_groups|nvrtc|nvToolsExt)\.h|(cub|thrust|c10/cuda|ATen/cuda|crt|nvtx3)/.*"
)
_ADD_OR_CORRECT = (
    "Create it, correct the name, or add its folder to `include` under [tool.kernelwright]."
)


def missing_header_in(error_text: str) -> str | None:
    match = _NOT_FOUND.search(error_text)
    return (match[1] or match[2] or match[3]) if match else None


def explain_missing(header: str, error: Error, facts: BuildFacts) -> Finding:
    """`header` is the name that the compiler looked for, which hipify may have changed."""
    written, is_own = _as_written(header, error, facts), error.own is not None
    renamed = "" if written == header else f" under hipify's name for it, {header}"
    cause = f"The header {written} was not found{renamed}."
    removal = removed_header(written)
    finding = (
        _include_next_failure(header, error, facts)
        or _host_header(header, cause, is_own=is_own)
        or _project_header(header, cause, facts, is_own=is_own)
        or (removal_finding(f"the header {written}", removal, facts) if removal else None)
        or _torch_header(header, cause, facts)
        or _cuda_only_header(written, header, facts)
        or _submodule_header(
            cause, [each for each in facts.empty_submodules() if _mentions(written, each)]
        )
        or _toolkit_header(header, cause, facts)
        or _submodule_header(cause, facts.empty_submodules() if is_own else ())
        or Finding(Code.MISSING_HEADER, cause, _ADD_OR_CORRECT)
    )
    return replace(finding, header=header)


def _as_written(header: str, error: Error, facts: BuildFacts) -> str:
    include = next((each.header for each in lex(error.written).directives if error.own), None)
    # In a saved log the line is a guess, and the file may have changed since.
    if include and (facts.is_ours or is_renamed(include.name, header)):
        return include.name
    return header.replace("THH", "THC") if header.startswith("THH/") else header


def _include_next_failure(header: str, error: Error, facts: BuildFacts) -> Finding | None:
    """libstdc++ finds libc's headers by `#include_next`, so only in the folders after its own."""
    if "include_next" not in error.source_line or "/c++/" not in error.location.file:
        return None
    effect = f"puts the C library's folder before the C++ library's, which then misses <{header}>."
    if flag := facts.moves_libc:
        fix = f"Remove `{flag}`: the compiler searches that folder anyway."
        return Finding(Code.MISSING_HEADER, f"`{flag}` {effect}", fix, subject="-isystem")
    if facts.is_ours:
        return None
    fix = (
        "Remove that flag, and take /usr/include out of CPLUS_INCLUDE_PATH. "
        f"If there is no /usr/include/{header}, install the C library's headers (libc6-dev)."
    )
    return Finding(Code.HOST_TOOLCHAIN, f"Probably `-isystem /usr/include` {effect}", fix)


def _mentions(header: str, submodule: str) -> bool:
    return submodule.rpartition("/")[2].lower() in re.split(r"[/.]", header.lower())


def _submodule_header(cause: str, empty: Sequence[str]) -> Finding | None:
    if not empty:
        return None
    cause += f" It is probably in a submodule that is not checked out: {', '.join(empty[:5])}."
    return Finding(Code.MISSING_HEADER, cause, FETCH_SUBMODULES)


def _cuda_only_header(written: str, header: str, facts: BuildFacts) -> Finding | None:
    """A CUDA header with no ROCm counterpart."""
    if not facts.rocm:
        return None
    cause = f"<{written}> exists only for CUDA."
    if workaround := header_workaround(written):
        fix = f"Put it and the code that uses it under `#ifndef USE_ROCM`. {workaround}"
        return Finding(Code.CUDA_ONLY, cause, fix)
    if hip_header(header) == "":
        fix = "Put the include under `#ifndef USE_ROCM`: HIP needs no header in its place."
        return Finding(Code.CUDA_ONLY, cause, fix)
    return None


def _host_header(header: str, cause: str, *, is_own: bool) -> Finding | None:
    if header in ("Python.h", "pyconfig.h"):
        fix = "Install Python's headers (`apt install python3-dev`, `dnf install python3-devel`)."
        return Finding(Code.HOST_TOOLCHAIN, cause, fix)
    if _STANDARD_HEADER.fullmatch(header) or (header.startswith("bits/") and not is_own):
        cause = f"The C++ library's <{header}> was not found."
        fix = (
            "clang takes the newest GCC installed, so install libstdc++-N-dev for the highest N in "
            "/usr/lib/gcc/x86_64-linux-gnu/."
        )
        return Finding(Code.HOST_TOOLCHAIN, cause, fix)
    return None


def _project_header(header: str, cause: str, facts: BuildFacts, *, is_own: bool) -> Finding | None:
    if folder := facts.folder_of_header(header):
        fix = f'Add it to the include path: `include = ["{folder}"]` under [tool.kernelwright].'
        return Finding(Code.MISSING_HEADER, f"{cause} It is in {folder}.", fix)
    is_for_gpu = header.partition("/")[0] in ROCM_PACKAGES or _CUDA_HEADER.fullmatch(header)
    if is_own and is_for_gpu and not facts.has_toolkit:
        fix = f"If it is a GPU toolkit's, leave it out of the cpu build. If not: {_ADD_OR_CORRECT}"
        return Finding(Code.MISSING_HEADER, cause, fix)
    return None


def _torch_header(header: str, cause: str, facts: BuildFacts) -> Finding | None:
    if meant := facts.torch_header_like(header):
        return Finding(Code.MISSING_HEADER, cause, f"Correct the name: torch has {meant}.")
    unknown = Finding(
        Code.MISSING_HEADER, cause, "Correct the name: this torch has no such header."
    )
    if header.endswith("impl/cuda_cmake_macros.h"):
        return Finding(Code.WRONG_TORCH, cause, "Install a CUDA build of torch.")
    if header.startswith(("c10/cuda/", "ATen/cuda/")) and not facts.rocm:
        return unknown
    if not header.startswith(("c10/hip/", "ATen/hip/")):
        return None
    if not facts.cross:
        fix = "Check the name, and that torch is a ROCm build; only those have these headers."
        return Finding(Code.WRONG_TORCH, cause, fix)
    fix = "Check the name. A cross build has only the headers that torch also has for CUDA."
    return Finding(Code.CROSS_BUILD_LIMIT, cause, fix) if facts.is_written(header) else unknown


def _toolkit_header(header: str, cause: str, facts: BuildFacts) -> Finding | None:
    top = header.partition("/")[0]
    is_installed = top != header and facts.sdk_has_folder(top)
    is_cuda_only = facts.rocm and "/cuda/" in header
    if is_installed and not is_cuda_only:
        return Finding(Code.MISSING_HEADER, cause, f"Correct the name: {top}/ has no such header.")
    may_be_rocm = facts.rocm or (top != "thrust" and not (facts.is_ours and facts.has_toolkit))
    if top in ROCM_PACKAGES and not is_installed and may_be_rocm:
        fix = (
            f"Install ROCm's {ROCM_PACKAGES[top]} development package (with AMD's pip SDK, "
            "`rocm[devel]` and then `rocm-sdk init`), and check that ROCM_PATH points at it."
        )
        return Finding(Code.MISSING_SDK_PART, cause, fix)
    if top in ("cutlass", "cute") and not facts.folder_of_header("cutlass/cutlass.h"):
        fix = (
            "Check out CUTLASS, and add its include folder to `include` under [tool.kernelwright]."
        )
        return Finding(Code.UNSUPPORTED, f"{cause} kernelwright does not download CUTLASS.", fix)
    if facts.rocm and (hip_header(header) or _CUDA_HEADER.fullmatch(header)):
        counterpart = f"<{hip_header(header)}>" if hip_header(header) else "HIP's header"
        fix = (
            f"Include {counterpart} instead under `#ifdef USE_ROCM`. If hipify left this file "
            f"alone altogether: {WHAT_IS_HIPIFIED}"
        )
        return Finding(
            Code.HIPIFY_MISS, f"hipify did not translate the include of <{header}>.", fix
        )
    if _CUDA_HEADER.fullmatch(header):
        fix = "Install the CUDA toolkit's development packages, and check CUDA_HOME."
        return Finding(Code.MISSING_SDK_PART, cause, fix)
    return None
