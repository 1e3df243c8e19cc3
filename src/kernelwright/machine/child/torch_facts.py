"""Reports the installed torch: what it is, where it is, and the flags that it builds with."""

from __future__ import annotations

import gc
import importlib.metadata
import importlib.util
import inspect
import json
import re
import sys
import sysconfig
from pathlib import Path
from typing import Any


def answer(value: object) -> None:
    print("\nkernelwright-answer", json.dumps(value), flush=True)


def loaded_libraries() -> list[str]:
    """The C++ and HIP runtimes in this process, which decide whether an extension loads."""
    maps = Path("/proc/self/maps").read_text(errors="replace")
    return sorted(
        set(re.findall(r" (/.*/lib(?:stdc\+\+|amdhip64|hsa-runtime64)[^/\n]*)$", maps, re.M))
    )


def has_device_packages(folder: Path) -> bool:
    """Its metadata tells even if none of those packages is installed."""
    records = importlib.metadata.distributions(name="torch", path=[str(folder.parent)])
    needs = (need for record in records for need in record.requires or ())
    return (folder / ".kpack").is_dir() or any("amd-torch-device-" in need for need in needs)


def torch_facts() -> dict[str, Any]:
    import torch
    from torch.utils import cpp_extension as builder

    flags_source = inspect.getsource(builder._write_ninja_file_to_build_library)
    standards = re.findall(r"-std=c\+\+\w+", flags_source)
    archs = getattr(torch._C, "_cuda_getArchFlags", lambda: "")() or ""
    triton = importlib.util.find_spec("triton")
    return {
        "version": str(torch.__version__),
        "git": torch.version.git_version or "",
        "hip": torch.version.hip,
        "rocm": getattr(torch.version, "rocm", None),
        "cuda": torch.version.cuda,
        "folder": str(Path(torch.__file__).parent),
        "archs": archs.split(),
        "has_device_packages": has_device_packages(Path(torch.__file__).parent),
        "cxx11_abi": bool(torch._C._GLIBCXX_USE_CXX11_ABI),
        "standard": standards[0] if standards else "-std=c++20",
        "abi_flags": [
            flag.replace('\\"', '"')
            for flag in getattr(builder, "_get_pybind11_abi_build_flags", list)()
        ],
        "nvcc_flags": builder.COMMON_NVCC_FLAGS,
        "hip_flags": builder.COMMON_HIP_FLAGS,
        "hipcc_flags": builder.COMMON_HIPCC_FLAGS,
        "module_suffix": sysconfig.get_config_var("EXT_SUFFIX"),
        "triton_file": triton and triton.origin,
        "libraries": loaded_libraries(),
        "python_include": sysconfig.get_path("include", scheme="posix_prefix"),
    }


if __name__ == "__main__":
    # Answered first, so that it is known even if the import crashes.
    answer({"installed": importlib.util.find_spec("torch") is not None, "path": sys.path[1:]})
    # Searching torch's modules for garbage, also at exit, would add half to the time.
    gc.disable()
    answer(torch_facts())
    gc.freeze()
