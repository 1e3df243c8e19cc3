"""Build times and peak memory for CUDA, against torch's own `load` of the fixture.

It needs a CUDA torch: that of `nox -s cuda`, or the one named by --python.
"""

from __future__ import annotations

import argparse
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from fixture import write_fixture
from measure import (
    REPOSITORY,
    TOOL,
    Cost,
    build_variables,
    judge,
    measure,
    median,
    toolchain_variables,
)

# torch's headers need cuBLAS's and cuSPARSE's, which a bare toolkit leaves to its pip packages.
_LOAD = """
import glob, pathlib, torch
from torch.utils.cpp_extension import load
vendor = [f"-isystem={f}" for f in pathlib.Path(torch.__file__).parents[1].glob("nvidia/*/include")]
pathlib.Path("baseline").mkdir(exist_ok=True)
load("activations", sorted(glob.glob("csrc/*")), ["-O3"], ["-O3", *vendor], build_directory="baseline")
"""


def cases(scratch: Path, python: Path) -> Iterator[bool]:
    env = {**build_variables(), "TORCH_CUDA_ARCH_LIST": "8.0"}
    env["KERNELWRIGHT_CACHE_DIR"] = scratch / "cache"
    # torch guesses wrongly where the nvcc on PATH is a script.
    env["CUDA_HOME"] = toolchain_variables("cuda")["CUDA_HOME"]
    # A recent torch puts ccache before the compilers by itself. This does the same for any.
    their_env = {**env, "CCACHE_DIR": scratch / "their-objects", "TORCH_NO_COMPILER_WRAPPER": 1}
    their_env["PYTORCH_NVCC"] = f"ccache {env['CUDA_HOME']}/bin/nvcc"
    their_env["CXX"] = host = scratch / "c++"
    host.write_text('#!/bin/sh\nexec ccache c++ "$@"\n')
    host.chmod(0o755)
    first, theirs = write_fixture(scratch / "first"), write_fixture(scratch / "theirs")

    def build(project: Path) -> Cost:
        words = ["build.full", "--no-verify", "--backend=cuda", "--python", python]
        return measure([*TOOL, *words], project, env)

    def load(project: Path = theirs) -> Cost:
        return measure([python, "-c", _LOAD], project, their_env)

    def load_again() -> Cost:
        shutil.rmtree(theirs / "baseline")
        return load()

    yield judge("every cache empty", build(first), load(), 1)
    yield judge("nothing changed", median(lambda: build(first)), median(load), 3)
    clones = (write_fixture(scratch / f"clone{number}") for number in range(4))
    warm = median(lambda: build(next(clones)), 3)
    yield judge("warm ccache; torch in the same folder", warm, median(load_again, 3), 1)
    yield judge("warm ccache; torch in a fresh clone too", warm, load(next(clones)), 1)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", type=Path, default=REPOSITORY / ".nox/cuda/bin/python")
    python = parser.parse_args().python.absolute()
    if not python.exists():
        parser.error(f"there is no {python}")
    with tempfile.TemporaryDirectory() as scratch:
        return 0 if all(list(cases(Path(scratch), python))) else 1


if __name__ == "__main__":
    sys.exit(main())
