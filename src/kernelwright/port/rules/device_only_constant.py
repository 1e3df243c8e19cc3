"""A constant that differs between the host's pass and the device's.

## What it does
Finds a constant that depends on a macro such as `__GFX9__`, and that host code uses.

## Why is this bad?
The host sizes a launch or a buffer with one value, and the kernel works with another.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from kernelwright.base.checks import Code
from kernelwright.port.code.file import File
from kernelwright.port.code.preprocess import HOST, Branch, Chain
from kernelwright.port.code.program import Program
from kernelwright.port.model import Problem

_LANES = "#ifdef __GFX9__\n#define LANES 64\n#else\n#define LANES 32\n#endif\n"
_KERNEL = "__global__ void k() {}\n"

LEFT = (
    f"{_LANES}{_KERNEL}void launch() {{ k<<<1, LANES>>>(); }}",
    f"{_LANES}#define BLOCK (4 * LANES)\n{_KERNEL}void launch() {{ k<<<1, BLOCK>>>(); }}",
    "#if defined(__gfx942__)\nconstexpr int kTile = 8;\n#else\nconstexpr int kTile = 4;\n#endif\n"
    "int tiles(int n) { return n / kTile; }",
)
FINE = (
    f"{_LANES}__global__ void k(int* x) {{ *x = LANES; }}",
    f"{_LANES.replace('__GFX9__', 'USE_ROCM')}{_KERNEL}void launch() {{ k<<<1, LANES>>>(); }}",
)

_OF_THE_DEVICE = re.compile(
    r"__(?:gfx[0-9a-f]+|GFX\d+)__|__HIP_DEVICE_COMPILE__|__AMDGCN\w*|__HIP__\w+__"
)
_CONSTANT = re.compile(
    rb"(?:#\s*define\s+(\w+)[ \t]+|\bconst(?:expr)?\b[\w :]{1,80}?(\w+)\s*=\s*)\(?(\d+)"
)


def find(program: Program) -> Iterator[Problem]:
    for file in program.files:
        for chain in file.outline.chains:
            for name, branch, values in _differing(file, chain):
                macro = _OF_THE_DEVICE.search(" ".join(each.condition for each in chain.branches))
                if macro and (user := _host_use(program, name)):
                    cause = (
                        f"{macro[0]} is defined in the device's pass only, so {name} is "
                        f"{values[1]} in kernels, and {values[0]} in {user} on the host."
                    )
                    fix = (
                        "On the host, ask the device at run time, as `at::cuda::warp_size()` does."
                    )
                    yield file.problem(
                        branch.directive.start, Code.HOST_DEVICE_MISMATCH, cause, fix
                    )


def _differing(file: File, chain: Chain) -> Iterator[tuple[str, Branch, tuple[int, int]]]:
    """Each constant, with the device's branch, and the host's and the device's value."""
    host = next((each for each in chain.branches if each.passes[HOST]), None)
    for device in chain.branches:
        if host and device is not host and any(device.passes[HOST + 1 :]):
            on_host, on_device = _constants(file, host), _constants(file, device)
            for name in on_host.keys() & on_device.keys():
                if on_host[name] != on_device[name]:
                    yield name, device, (on_host[name], on_device[name])


def _constants(file: File, branch: Branch) -> dict[str, int]:
    found = _CONSTANT.finditer(file.outline.code, branch.directive.end, branch.end)
    return {(each[1] or each[2]).decode(): int(each[3][:20]) for each in found}


def _host_use(program: Program, name: str) -> str | None:
    """A host function that uses the name, itself or through other macros."""
    seen, pending = {name}, [name]
    while pending:
        word = pending.pop()
        for file in program.files_with.get(word, ()):
            for place in file.words[word]:
                function = file.function_at(place)
                if function.is_for_host and file.passes_at(place)[HOST] is not False:
                    return function.name
                if not function.node and function.name not in seen:
                    seen.add(function.name)
                    pending.append(function.name)
    return None
