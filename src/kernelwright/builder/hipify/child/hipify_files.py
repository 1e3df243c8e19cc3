"""Translates files with the installed torch's hipify, keeping their names and line numbers."""

from __future__ import annotations

import gc
import importlib
import importlib.util
import json
import re
import resource
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

RUNTIME_INCLUDE = '#include "hip/hip_runtime.h"\n'
# Headers that torch's build generates, and so a wheel for another backend lacks.
GENERATED = {
    "c10/hip/impl/hip_cmake_macros.h": "#pragma once\n#define C10_HIP_BUILD_SHARED_LIBS\n",
    "c10/cuda/impl/cuda_cmake_macros.h": "#pragma once\n#define C10_CUDA_BUILD_SHARED_LIBS\n",
    "ATen/hip/HIPConfig.h": (
        "#pragma once\n#define AT_CUDNN_ENABLED() 0\n#define AT_CUSPARSELT_ENABLED() 0\n"
        "#define AT_HIPSPARSELT_ENABLED() 0\n#define AT_ROCM_ENABLED() 1\n"
        '#define AT_MAGMA_ENABLED() 0\n#define NVCC_FLAGS_EXTRA ""\n'
    ),
}
# hipify reads only UTF-8, so other bytes pass through it as private-use characters.
HIDE_BYTES = {0xDC00 + byte: 0x10FE00 + byte for byte in range(128, 256)}
SHOW_BYTES = {hidden: byte for byte, hidden in HIDE_BYTES.items()}
MENTIONS_GPU = re.compile(
    rb"include [<\"](cuda|cub|(c10|ATen|ATen/native)/cuda/|THC/)|\bcuda[A-Z]\w+|__nv_|__CUDACC__"
)
# Comments and strings as hipify recognises them, which sometimes differs from a compiler.
COMMENT_OR_STRING = re.compile(
    r"""//[^\n]*|/\*.*?(?:(?<=\*)/|\Z)|(?<![\\'])".*?(?:(?<!\\)"|\Z)""", re.DOTALL
)
# A memory limit, for inputs that send hipify into an endless loop.
MEMORY_LIMIT = 1 << 30


def load_hipify(torch: Path) -> Any:
    """hipify alone: it is plain Python, and importing all of torch would take seconds."""
    spec = importlib.util.spec_from_file_location("hipify", torch / "utils/hipify/__init__.py")
    assert spec and spec.loader
    sys.modules["hipify"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["hipify"])
    return importlib.import_module("hipify.hipify_python")


def translate(
    hipify: Any, text: str, name: str, folder: Path, *, extension: bool
) -> tuple[str, str]:
    """The file's new text and name. It is alone in `folder`, so no include of it is renamed."""
    source = folder / name
    source.parent.mkdir(parents=True, exist_ok=True)
    source.write_text(text, encoding="utf-8")
    hipify.HIPIFY_FINAL_RESULT.clear()
    statistics: dict[str, list[str]] = {"unsupported_calls": [], "kernel_launches": []}
    cleaner = hipify.GeneratedFileCleaner(keep_intermediates=True)
    hipify.preprocess_file_and_save_result(
        str(folder), str(source), [str(source)], [], statistics, False, extension, cleaner, False
    )
    result = Path(hipify.HIPIFY_FINAL_RESULT[str(source)].hipified_path or source)
    translated = result.read_text(encoding="utf-8").removeprefix(hipify.HIPIFY_C_BREADCRUMB)
    for path in {source, result}:
        path.unlink()
    return translated, str(result.relative_to(folder))


def translate_in_place(hipify: Any, path: Path, scratch: Path) -> None:
    """Translate in place. What hipify cannot read becomes an `#error`, so other files go on."""
    text = path.read_text(encoding="utf-8", errors="surrogateescape").translate(HIDE_BYTES)
    translated, line, reason = "", unclosed_launch(text), "this <<< has no >>>"
    if not line:
        try:
            translated, _ = translate(hipify, text, f"staged{path.suffix}", scratch, extension=True)
        except (OSError, MemoryError):
            raise
        except Exception as error:
            reason = type(error).__name__
    if not translated and text:
        line = line or text.count("\n", 0, max(text.find("<<<"), 0)) + 1
        translated = "\n" * (line - 1) + f"#error hipify cannot read this file: {reason}\n"
    elif translated.startswith(RUNTIME_INCLUDE) and not text.startswith(RUNTIME_INCLUDE):
        translated = translated.replace("\n", "\n#line 1\n", 1)
    path.write_text(translated.translate(SHOW_BYTES), "utf-8", "surrogateescape")


def unclosed_launch(text: str) -> int:
    """The line of a launch with no end, for which hipify would search until memory ran out."""
    code = COMMENT_OR_STRING.sub(lambda match: " " + "\n" * match[0].count("\n"), text)
    start = code.find("<<<", code.rfind(">>>") + 1)
    return code.count("\n", 0, start) + 1 if start >= 0 else 0


def make_overlay(hipify: Any, include: Path, overlay: Path, scratch: Path) -> None:
    """The headers that a ROCm build of this torch would have in addition, or instead."""
    for header in include.rglob("*"):
        name = header.relative_to(include).as_posix()
        if header.suffix not in (".h", ".cuh", ".hpp") or name.startswith("ATen/ops/"):
            continue
        moves = name.startswith(("c10/cuda/", "ATen/cuda/", "THC/")) or (
            name.startswith("ATen/native/") and "/cuda/" in name
        )
        stays = name.startswith("torch/") and MENTIONS_GPU.search(header.read_bytes())
        if moves or stays:
            # hipify decides by a file's place in PyTorch's repository.
            prefix = "aten/src/" if name.startswith(("ATen/", "THC/")) else ""
            text = header.read_text(encoding="utf-8")
            translated, new_name = translate(hipify, text, prefix + name, scratch, extension=False)
            write(overlay / new_name.removeprefix(prefix), translated)
    for name, text in GENERATED.items():
        write(overlay / name, text)


def renames(hipify: Any) -> dict[str, str]:
    """Before torch 2.11, the value of some names is a tuple that starts with the new name."""
    return {old: new if isinstance(new, str) else new[0] for old, new in hipify.PYTORCH_MAP.items()}


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def main() -> None:
    with suppress(ValueError):  # A lower limit is already set.
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT, MEMORY_LIMIT))
    request = json.loads(sys.argv[1])
    torch = Path(request["torch"])
    # Looking for garbage among hipify's large tables would double the time that it takes to load.
    gc.disable()
    hipify = load_hipify(torch)
    gc.freeze()
    gc.enable()
    with tempfile.TemporaryDirectory(dir=request["scratch"]) as folder:
        scratch = Path(folder)
        if "overlay" in request:
            make_overlay(hipify, Path(request["include"]), Path(request["overlay"]), scratch)
        elif "renames" in request:
            print("\nkernelwright-answer", json.dumps(renames(hipify)))
        else:
            for path in filter(Path.is_file, sorted(scratch.parent.iterdir())):
                translate_in_place(hipify, path, scratch)


if __name__ == "__main__":
    main()
