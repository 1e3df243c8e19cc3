"""Headers that let a file written for CUDA be read with HIP's headers, without translating it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from kernelwright.base.cache import cached_folder
from kernelwright.base.files import write_atomically
from kernelwright.base.stamps import checksum, digest
from kernelwright.builder.hipify.rule import renamed
from kernelwright.builder.hipify.translate import renames_of
from kernelwright.machine.torch import Torch

FORCED = "cuda_names_for_hip.h"
_HEADER = re.compile(r'(?:include )?[<"]?([\w/]+\.(?:h|cuh|hpp))>?')
_CUDA_NAME = re.compile(r"(?i)cu|nv")
# Headers ask whether these are defined, and a macro of that name would change the answer.
_TESTED = re.compile(r"__CUDA\w+|USE_\w+|CUDA(RT)?_VERSION")
_TORCH_FOLDERS = ("c10/cuda", "ATen/cuda", "ATen/native/cuda", "ATen/native/*/cuda", "THC")
# The table renames this one's folder, and names no file.
_THRUST_POLICY = ("thrust/system/cuda/execution_policy.h", "thrust/system/hip/execution_policy.h")
_PRELUDE = """\
#pragma once
#pragma clang system_header
#ifdef __HIP__
// These come before __CUDACC__, which would make them take the compiler for nvcc.
#include <hip/hip_runtime.h>
#if __has_include(<thrust/complex.h>)
#include <thrust/complex.h>
THRUST_NAMESPACE_BEGIN
namespace hip {}
namespace cuda { using namespace hip; }
THRUST_NAMESPACE_END
#endif
#define __CUDACC__ __HIPCC__
#endif
// A macro cannot rename a qualified name such as cub::BlockReduce.
namespace hipcub {}
namespace cub = hipcub;
"""
# For an older torch, whose hipify renames these namespaces too.
_TORCH_NAMESPACES = """\
namespace c10::hip {}
namespace c10::cuda { using namespace c10::hip; }
namespace at::cuda { using namespace c10::hip; }
"""


def write_headers(parent: Path, torch: Torch, overlay: Path | None, limit: float) -> Path:
    """Return a folder with `FORCED`, and with a header for each of CUDA's that leads to HIP's."""

    def fill(folder: Path) -> None:
        renames = renames_of(torch, limit)
        headers = [_THRUST_POLICY, *_torch_headers(torch, overlay), *_renamed_headers(renames)]
        for old, new in dict(headers).items():
            write_atomically(folder / old, f"#include <{new}> // IWYU pragma: export\n")
        namespaces = _TORCH_NAMESPACES if "c10::cuda" in renames else ""
        write_atomically(folder / FORCED, "".join([_PRELUDE, namespaces, *_macros(renames)]))

    key = digest(torch.identity, checksum(__file__))
    return cached_folder(parent / f"hip-{key[:8]}", fill, limit, "another build of this project")


def _macros(renames: Mapping[str, str]) -> Iterator[str]:
    for old, new in renames.items():
        is_name = old.isidentifier() and _CUDA_NAME.search(old) and not _TESTED.fullmatch(old)
        if is_name and old != new and "/" not in new:
            yield f"#define {old} {new}\n"


def _renamed_headers(renames: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    for pair in renames.items():
        old, new = map(_HEADER.fullmatch, pair)
        if old and new and old[1] != new[1]:
            yield old[1], new[1]


def _torch_headers(torch: Torch, overlay: Path | None) -> Iterator[tuple[str, str]]:
    """hipify renames these by a rule, so its table lacks most of them."""
    top = torch.include
    for header in (found for name in _TORCH_FOLDERS for found in top.glob(f"{name}/**/*.*")):
        new = renamed(header, top).relative_to(top)
        if ((overlay or top) / new).is_file():
            yield str(header.relative_to(top)), str(new)
