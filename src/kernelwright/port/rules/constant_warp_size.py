"""`warpSize` where a constant is needed. HIP 6 allowed that, and HIP 7 does not."""

from __future__ import annotations

from collections.abc import Iterator

from tree_sitter import Node

from kernelwright.checks import Code
from kernelwright.diagnose.wording import USE_OWN_CONSTANT
from kernelwright.port.code.file import File
from kernelwright.port.code.program import Program
from kernelwright.port.code.syntax import ancestors, needs_constant, part, text, whole_name
from kernelwright.port.model import Problem

LEFT = (
    "__global__ void k() { __shared__ float held[2 * warpSize]; }",
    "constexpr int kLanes = warpSize;",
    "#define LANES warpSize\n__global__ void k() { Tile<float, LANES> tile; }",
    "__global__ void __launch_bounds__(warpSize * 4) k() {}",
    "__global__ void k() { static_assert(warpSize == 64); }",
    "__global__ void k() { if constexpr (warpSize == 64) {} }",
    "__global__ void k() { const int lanes = warpSize; float held[lanes]; }",
    "template <int N = warpSize> struct Tile {};",
    "enum { kLanes = warpSize };",
    "__device__ int lanes() { return __AMDGCN_WAVEFRONT_SIZE; }",
)
FINE = (
    "__global__ void k(int* x) { const int lanes = warpSize; x[lanes] = x[warpSize]; }",
    "constexpr int warpSize = 32;\n__global__ void k() { __shared__ float held[warpSize]; }",
    "void f(cudaDeviceProp device) { Tile<sizeof(device.warpSize)> tile; }",
)


def find(program: Program) -> Iterator[Problem]:
    fails = program.platform.hip >= (7, 0)
    uses = [(f, name) for f, name in program.uses("warpSize") if whole_name(name) == name]
    aliases = {_alias_for(file, name) for file, name in uses if not needs_constant(name)}
    for file, name in (*uses, *program.mentions(aliases.__contains__)):
        meaning = program.meaning(file, name)
        is_warp_size = text(name) == "warpSize" or (meaning and "warpSize" in text(meaning[1]))
        if is_warp_size and needs_constant(name):
            cause = "warpSize is used as a compile-time constant, but since HIP 7 it is not one."
            yield file.problem(name, Code.WAVE_SIZE, cause, USE_OWN_CONSTANT, breaks_build=fails)
    for file, name in program.uses("__AMDGCN_WAVEFRONT_SIZE(__)?"):
        cause = f"HIP 7 no longer defines {text(name)}."
        yield file.problem(name, Code.WAVE_SIZE, cause, USE_OWN_CONSTANT, breaks_build=fails)


def _alias_for(file: File, name: Node) -> str:
    """The macro or variable that gets its value from this use."""
    holder = next((each for each in ancestors(name) if each.type == "init_declarator"), None)
    function = file.function_at(name)
    return text(part(holder, "declarator")) if holder else "" if function.node else function.name
