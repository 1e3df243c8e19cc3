"""Evidence that code is already written for wavefronts of 64 lanes, and so must not be ported."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kernelwright.port.code.conditions import WAVE_SIZE_MACROS
from kernelwright.port.code.control_flow import counter_of
from kernelwright.port.code.file import File
from kernelwright.port.code.program import Program
from kernelwright.port.code.syntax import ancestors, owner_before, part, text
from kernelwright.port.code.values import expression
from kernelwright.port.lanes.calls import WarpCall
from kernelwright.port.lanes.lane_use import LaneUse
from kernelwright.port.lanes.thread_index import thread_index_splits
from kernelwright.port.lanes.warp_size import constant_uses

TORCH_SHUFFLES = r"WARP_SHFL(_UP|_DOWN|_XOR)?"
_TORCH_HELPERS = rf"{TORCH_SHUFFLES}|WARP_BALLOT|ACTIVE_MASK|(Warp|Block)Reduce(Sum|Max)"
AMD_LANE_NAMES = (
    r"__lane_id|__lanemask_\w+|__AMDGCN_WAVEFRONT_SIZE_*|__hip_(ds_\w+|move_dpp\w*)|__ockl_wf\w+"
    r"|__builtin_amdgcn_(wavefrontsize|mbcnt|ds_b?permute|ds_swizzle|read(first)?lane|ballot"
    r"|(update|mov)_dpp|permlane|mfma|wmma)\w*|HIPCUB_\w*WARP_THREADS|hipDeviceAttributeWarpSize"
)
_WARP_SIZE_NAME = re.compile(r"(?i)(k|c_|g_|hip_|rocm_|amd_)?_?(warp|wave(front)?)_?size_?")
_MODULO_32 = re.compile(rb"\s*\(\s*\)\s*(&\s*(31|0x1f)|%\s*32)u?\b", re.IGNORECASE)
_COMPARED_WITH_64 = re.compile(rb"\b(warpSize|warp_size\(\))\s*[!=]=\s*64\b")


@dataclass(frozen=True)
class Wave64Evidence:
    """A place that is written for ROCm's lanes."""

    file: File
    start: int
    # False for a 64-bit mask, which nvcc accepts too, and truncates to 32 bits.
    is_certain: bool = True


def wave64_evidence(
    program: Program, calls: Sequence[WarpCall], uses: Sequence[LaneUse]
) -> Iterator[Wave64Evidence]:
    # Projects define `__syncwarp` for ROCm only because HIP 6 lacked it.
    for_rocm = (each for each in uses if each.name != "__syncwarp")
    yield from (Wave64Evidence(e.file, e.start) for e in for_rocm if e.file.is_rocm_only(e.start))
    yield from (Wave64Evidence(file, name.start_byte) for file, name in constant_uses(program))
    yield from _names(program)
    yield from _twice_as_large_on_rocm(program)
    yield from _sizes_of_64(program)
    yield from _calls_for_64(program, calls)


def hip_sources(files: Sequence[File]) -> Iterator[Wave64Evidence]:
    """Files that nvcc cannot compile, so that there is no CUDA behaviour to keep."""
    for file in files:
        if file.path.suffix == ".hip":
            yield Wave64Evidence(file, 0)
        for include in file.outline.includes:
            is_hip_header = include.name.startswith(("hip/", "hipcub/", "rocprim/"))
            start = include.directive.start
            if is_hip_header and not include.is_conditional and not file.is_rocm_only(start):
                yield Wave64Evidence(file, start)


def _names(program: Program) -> Iterator[Wave64Evidence]:
    for file, name in program.mentions(r"C10_WARP_SIZE\w*|(Warp|Block)Reduce"):
        owner = owner_before(file.with_macros, name.start_byte)
        if text(name).startswith("C10") or owner == "cuda_utils":
            yield Wave64Evidence(file, name.start_byte)
    for file, name in program.uses(f"{_TORCH_HELPERS}|{AMD_LANE_NAMES}"):
        owner = owner_before(file.with_macros, name.start_byte)
        is_for_32 = owner == "cub" or _MODULO_32.match(file.with_macros, name.end_byte)
        if not is_for_32 and text(name) not in program.bundled_words():
            yield Wave64Evidence(file, name.start_byte)
    for file in program.files:
        tests = (c for c in file.outline.chains if not set(c.tested).isdisjoint(WAVE_SIZE_MACROS))
        yield from (Wave64Evidence(file, chain.start) for chain in tests)
        if "warpSize" in file.words or "warp_size" in file.words:
            yield from (
                Wave64Evidence(file, m.start())
                for m in _COMPARED_WITH_64.finditer(file.with_macros)
            )


def _twice_as_large_on_rocm(program: Program) -> Iterator[Wave64Evidence]:
    """The constants that are 64 for ROCm and 32 for CUDA, whatever their names."""
    for file in program.files:
        macros = (
            (m.name, m.directive.start, expression(m.body))
            for m in file.outline.macros
            if "64" in m.body
        )
        variables = ((text(v.name), v.name.start_byte, v.constant) for v in file.outer_variables)
        for name, start, value in (*macros, *variables):
            is_64 = file.is_rocm_only(start) and program.value(file, value) == 64
            if is_64 and re.search(rf"\b{name}\b[\s=({{]*32u?\b".encode(), file.outline.code):
                yield Wave64Evidence(file, start)


def _sizes_of_64(program: Program) -> Iterator[Wave64Evidence]:
    """The constants with a name like WARP_SIZE that may be 64."""
    given = {name for name, value in program.macros_from_flags if value == "64"}
    for file, name in program.mentions(_WARP_SIZE_NAME.fullmatch):
        meaning, size = program.meaning(file, name), program.value(file, name)
        may_be_64 = size is None and meaning and re.search(r"[?:]\s*64\b", text(meaning[1]))
        if size == 64 or may_be_64 or text(name) in given:
            yield Wave64Evidence(file, name.start_byte)


def _calls_for_64(program: Program, calls: Sequence[WarpCall]) -> Iterator[Wave64Evidence]:
    unmasked = [
        c for c in calls if not c.is_ported and not c.name.endswith(("_sync", "warp", "mask"))
    ]
    files = list(dict.fromkeys(call.file for call in unmasked))
    by_64 = {file.function_at(split) for file, split in thread_index_splits(program, files, 64)}
    for call in calls:
        has_wide_mask = call.mask_size == 8 and not call.has_half_mask
        gives_wide_mask = call.gives_mask and call.result_size == 8 and call.mask_size != 4
        has_wide_width = program.value(call.file, call.width) == 64
        if not call.is_ported and (has_wide_mask or gives_wide_mask or has_wide_width):
            is_certain = has_wide_width or (gives_wide_mask and call.name == "__ballot")
            yield Wave64Evidence(call.file, call.node.start_byte, is_certain)
    # CUDA has dropped the forms without a mask, so these are HIP's unless the code is old.
    for call in unmasked:
        if call.function in by_64 or (_largest_lane(program, call) or 0) >= 32:
            yield Wave64Evidence(call.file, call.node.start_byte)


def _largest_lane(program: Program, call: WarpCall) -> int | None:
    """A shuffle's lane operand. For a loop counter, the largest value that it takes."""
    for loop in ancestors(call.node):
        counter, first = counter_of(loop)
        if counter and counter == text(call.lane):
            start = program.value(call.file, first) or 0
            end = program.value(call.file, part(part(loop, "condition"), "right")) or 0
            return max(start, end // 2)
    return program.value(call.file, call.lane)
