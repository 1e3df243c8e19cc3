"""This repository's extension: a cold gfx942 build on two cores, and a build with nothing to do."""

from __future__ import annotations

import os
import sys
import sysconfig
import tempfile
from pathlib import Path

from measure import (
    REPOSITORY,
    TOOL,
    Cost,
    compare,
    import_torch,
    measure,
    median,
    toolchain_variables,
)


def empty_extension_file(scratch: Path) -> Cost:
    """hipcc alone on a file that only includes torch/extension.h, with torch's flags."""
    from torch.utils import cpp_extension as torch

    (scratch / "empty.hip").write_text("#include <torch/extension.h>\n")
    folders = [*torch.include_paths(), sysconfig.get_path("include")]
    flags = [*torch.COMMON_HIP_FLAGS, *torch.COMMON_HIPCC_FLAGS, "-std=c++20", "-O3", "-fPIC"]
    command = ["hipcc", "--offload-arch=gfx942", *flags, *(f"-isystem{f}" for f in folders)]
    return measure([*command, "-c", "empty.hip"], scratch, toolchain_variables())


def main(scratch: Path) -> bool:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    cold = {
        "ROCM_PATH": toolchain_variables()["ROCM_PATH"],
        "KERNELWRIGHT_BUILD_DIR": scratch / "build",
        "KERNELWRIGHT_CACHE_DIR": scratch / "cache",
        "KERNELWRIGHT_EMULATE": "never",
        "CCACHE_DISABLE": 1,
    }
    build = measure([*TOOL, "build.full", "--backend=rocm", "--arch=gfx942"], REPOSITORY, cold)
    again = [sys.executable, "-m", "invoke", "build.full", "--no-verify"]
    measure(again, REPOSITORY, cold)
    no_change = median(lambda: measure(again, REPOSITORY, cold))
    return all(
        [
            compare(
                "cold gfx942 build / one empty extension.h file",
                build,
                empty_extension_file(scratch),
                1,
            ),
            compare("nothing changed / import torch", no_change, import_torch(), 2),
        ]
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(0 if main(Path(folder)) else 1)
