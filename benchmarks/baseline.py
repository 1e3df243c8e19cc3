"""torch's own way to build the fixture in the current folder.

`baseline.py load` is `torch.utils.cpp_extension.load` itself. `baseline.py rocm OVERLAY` has torch
hipify the sources and write its Ninja file as on a ROCm machine, for the caller to run.
"""

from __future__ import annotations

import os
import sys
from pathlib import Path

import torch
from torch.utils import cpp_extension
from torch.utils.hipify import hipify_python

FOLDER = Path("baseline").absolute()
SOURCES = [
    str(path.absolute()) for path in (*sorted(Path("csrc").glob("*.cu")), Path("csrc/binding.cpp"))
]


def load() -> None:
    # torch's headers need cuBLAS's and cuSPARSE's, which a bare toolkit leaves to its pip packages.
    vendor = [f"-isystem={f}" for f in Path(torch.__file__).parents[1].glob("nvidia/*/include")]
    cpp_extension.load(
        "activations", SOURCES, ["-O3"], ["-O3", *vendor], build_directory=str(FOLDER)
    )


def write_rocm_ninja_file(overlay: str) -> None:
    vars(cpp_extension).update(IS_HIP_EXTENSION=True, ROCM_HOME=os.environ["ROCM_PATH"])
    translated = hipify_python.hipify(
        str(FOLDER), output_directory=str(FOLDER), extra_files=SOURCES, is_pytorch_extension=True
    )
    sources = [translated[source].hipified_path or source for source in SOURCES]
    link = cpp_extension._prepare_ldflags([], True, False, False, False)
    link = [flag for flag in link if not flag.endswith("_hip")]
    ninja_file, flags = str(FOLDER / "build.ninja"), ["-O3"]
    cpp_extension._write_ninja_file_to_build_library(
        ninja_file, "activations", sources, flags, flags, [], link, [overlay], True, False, False
    )


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    load() if sys.argv[1] == "load" else write_rocm_ninja_file(sys.argv[2])
