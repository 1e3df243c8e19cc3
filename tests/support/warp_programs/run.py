"""Runs the programs: on the reference, ported on the emulator, or on an NVIDIA GPU.

`python -m support.warp_programs.run COUNT` in `tests/` compares the reference with that GPU.
"""

import ctypes
import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from support.warp_programs.generate import WORDS, source

_REFERENCE = Path(__file__).with_name("reference.h")


def results_of(library, indices):
    """A digest of each program's output."""
    run_program, output = ctypes.CDLL(str(library)).run_program, (ctypes.c_uint * WORDS)()
    digests = []
    for index in indices:
        assert run_program(index, output) == 0, index
        digests.append(hashlib.sha1(output).hexdigest())
    return digests


def _compiled(command, code, path):
    path.write_text(code)
    library = path.with_suffix(f"{path.suffix}.so")
    subprocess.run(
        [*command, "-std=c++20", "-w", "-shared", path, "-o", library], check=True, timeout=900
    )
    return library


def on_the_reference(seeds, folder):
    code = re.sub(r"#include <(cuda|coop|cub).*", "", source(seeds))
    code = re.sub(r"(\w+)<<<(.*)>>>\(", r"reference::launch(\1, \2, ", code)
    library = _compiled(["c++", "-fPIC", "-include", _REFERENCE], code, folder / "programs.cpp")
    return results_of(library, range(len(seeds)))


def on_an_nvidia_gpu(seeds, folder):
    command = ["nvcc", "-arch=native", "-Xcompiler=-fPIC"]
    return results_of(_compiled(command, source(seeds), folder / "programs.cu"), range(len(seeds)))


def write_results(path, indices):
    """For `test.run --command`, which names the library that it built."""
    Path(path).write_text(json.dumps(results_of(os.environ["KERNELWRIGHT_LIBRARY"], indices)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        every = range(int(sys.argv[1]))
        both = zip(
            on_the_reference(every, Path(scratch)),
            on_an_nvidia_gpu(every, Path(scratch)),
            strict=True,
        )
        differing = [seed for seed, (expected, got) in enumerate(both) if expected != got]
    print(
        f"{len(every) - len(differing)} of {len(every)} programs agree. These do not: {differing}"
    )
    sys.exit(bool(differing))
