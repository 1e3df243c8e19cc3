"""Finds a program's warp-level code, and which extensions assume 32 lanes and which 64."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from kernelwright.port.code.call_graph import CallGraph
from kernelwright.port.code.conditions import names_rocm
from kernelwright.port.code.file import File
from kernelwright.port.code.program import Program
from kernelwright.port.code.syntax import owner_before
from kernelwright.port.lanes.calls import PREFIX_FOR_32, WarpCall, warp_calls
from kernelwright.port.lanes.intrinsics import intrinsic, intrinsic_parts, intrinsic_uses
from kernelwright.port.lanes.lane_use import LaneUse
from kernelwright.port.lanes.libraries import library_uses
from kernelwright.port.lanes.uniformity import UniformityAnalysis
from kernelwright.port.lanes.warp_size import built_in, warp_size_uses
from kernelwright.port.lanes.wave64 import Wave64Evidence, hip_sources, wave64_evidence


@dataclass(frozen=True)
class LaneScope:
    """Extensions that must agree on the warp size, since they share warp-level code."""

    name: str
    files: frozenset[File]
    uses: list[LaneUse]
    # Evidence that they are written for 64 lanes. With None, they assume CUDA's 32.
    wave64: Wave64Evidence | None

    @property
    def group(self) -> str:
        """The `Problem.group` of its edits, which are only correct if all are applied."""
        return f"lanes of {self.name}"

    @property
    def why_not_ported(self) -> str:
        if self.wave64 is None:
            return ""
        file, line = self.wave64.file, self.wave64.file.line_of(self.wave64.start)
        return f"port.fix leaves this extension's lanes alone, as {file.label}:{line} is written for ROCm."


@dataclass(frozen=True)
class LaneAnalysis:
    calls: list[WarpCall]
    scopes: list[LaneScope]
    graph: CallGraph
    uniformity: UniformityAnalysis

    def scope_of(self, file: File) -> LaneScope:
        return next(scope for scope in self.scopes if file in scope.files)

    def unported_calls(self) -> Iterator[tuple[WarpCall, LaneScope]]:
        """The calls of HIP's own intrinsics, in the extensions that are written for 64 lanes."""
        for scope in self.scopes:
            own = (c for c in self.calls if c.file in scope.files and not c.is_ported)
            yield from ((call, scope) for call in own) if scope.wave64 else ()


@lru_cache(maxsize=1)
def lanes_of(program: Program) -> LaneAnalysis:
    calls = list(warp_calls(program))
    uses = [
        *intrinsic_uses(program, calls),
        *warp_size_uses(program),
        *library_uses(program),
    ]
    evidence = list(wave64_evidence(program, calls, uses))
    uses += _in_other_configurations(program)
    ported = {file for file, _ in program.mentions(f"{PREFIX_FOR_32}.*")}
    for_cuda = ported | {call.file for call in calls if call.mask_size == 4}
    scopes = []
    for name, files in _merge_extensions(program, ported | {use.file for use in uses}).items():
        ordered = [file for file in program.files if file in files]
        only_for_hip = hip_sources(ordered) if files.isdisjoint(for_cuda) else ()
        own = (each for each in (*evidence, *only_for_hip) if each.file in files)
        wave64 = max(own, key=lambda each: each.is_certain, default=None)
        scopes.append(LaneScope(name, files, [each for each in uses if each.file in files], wave64))
    graph = CallGraph(program)
    return LaneAnalysis(calls, scopes, graph, UniformityAnalysis(program, graph))


def _merge_extensions(program: Program, with_lanes: set[File]) -> dict[str, frozenset[File]]:
    merged: dict[str, frozenset[File]] = {}
    for extension, files in program.extensions:
        shared = files & with_lanes
        others = [name for name, each in merged.items() if name == extension.name or shared & each]
        merged[extension.name] = files.union(*map(merged.pop, others))
    return merged


def _in_other_configurations(program: Program) -> Iterator[LaneUse]:
    """Uses in inactive branches. A header is read once, but another source may enable them."""
    names = re.compile(rf"\b({'|'.join(intrinsic_parts())}|warpSize)\b".encode())
    for file in program.files:
        for start, end in _inactive_for_both_vendors(file):
            for found in names.finditer(file.outline.code, start, end):
                name = found[0].decode()
                if owner_before(file.outline.code, found.start()) or program.defines(name, file):
                    continue
                is_size = name == "warpSize"
                yield (
                    built_in(file, found.start(), "")
                    if is_size
                    else intrinsic(file, found.start(), name)
                )


def _inactive_for_both_vendors(file: File) -> Sequence[tuple[int, int]]:
    branches = (
        (branch.directive.end, branch.end)
        for chain in file.outline.chains
        if chain.tested and not any(n.startswith("_") or "CUDA" in n for n in chain.tested)
        for branch in chain.branches
        if file.on_device and set(branch.passes) == {False}
    )
    words = re.compile(rb"\w+")
    return [
        (start, end)
        for start, end in branches
        if not any(
            names_rocm(w.decode()) for w in set(words.findall(file.outline.code, start, end))
        )
    ]
