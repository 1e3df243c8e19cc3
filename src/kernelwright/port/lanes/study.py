"""Finds a program's lane code, and tells the extensions that keep CUDA's warps from the others."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from kernelwright.port.code.call_graph import CallGraph
from kernelwright.port.code.conditions import names_rocm
from kernelwright.port.code.file import File
from kernelwright.port.code.preprocess import is_read
from kernelwright.port.code.program import Program
from kernelwright.port.code.syntax import owner_before
from kernelwright.port.lanes.calls import PREFIX_FOR_32, WarpCall, warp_calls
from kernelwright.port.lanes.intrinsics import intrinsic, intrinsic_parts, intrinsic_places
from kernelwright.port.lanes.libraries import library_places
from kernelwright.port.lanes.own_handling import Choice, choices, hip_sources
from kernelwright.port.lanes.place import Place
from kernelwright.port.lanes.variation import Variations
from kernelwright.port.lanes.warp_size import built_in, warp_size_places


@dataclass(frozen=True)
class Scope:
    """Extensions that must agree on the width of a warp, since they share lane code."""

    name: str
    files: frozenset[File]
    places: list[Place]
    # Where its authors chose how to work on ROCm's lanes. With None, it has CUDA's warps of 32.
    choice: Choice | None

    @property
    def group(self) -> str:
        """That of the problems whose edits are right only together."""
        return f"lanes of {self.name}"

    @property
    def why_left(self) -> str:
        if self.choice is None:
            return ""
        file, line = self.choice.file, self.choice.file.line_of(self.choice.start)
        return (
            f"port.fix leaves this extension's lanes alone, as {file.label}:{line} is for ROCm's."
        )


@dataclass(frozen=True)
class Lanes:
    calls: list[WarpCall]
    scopes: list[Scope]
    graph: CallGraph
    variations: Variations

    def scope_of(self, file: File) -> Scope:
        return next(scope for scope in self.scopes if file in scope.files)

    def calls_left(self) -> Iterator[tuple[WarpCall, Scope]]:
        """The calls of HIP's own intrinsics, in the extensions that port.fix leaves alone."""
        for scope in self.scopes:
            own = (c for c in self.calls if c.file in scope.files and not c.is_ported)
            yield from ((call, scope) for call in own) if scope.choice else ()


@lru_cache(maxsize=1)
def lanes_of(program: Program) -> Lanes:
    calls = list(warp_calls(program))
    places = [
        *intrinsic_places(program, calls),
        *warp_size_places(program),
        *library_places(program),
    ]
    chosen = list(choices(program, calls, places))
    places += _in_other_configurations(program)
    ported = {file for file, _ in program.mentions(f"{PREFIX_FOR_32}.*")}
    for_cuda = ported | {call.file for call in calls if call.mask_size == 4}
    scopes = []
    for name, files in _sharing(program, ported | {place.file for place in places}).items():
        ordered = [file for file in program.files if file in files]
        only_for_hip = hip_sources(ordered) if files.isdisjoint(for_cuda) else ()
        own = (each for each in (*chosen, *only_for_hip) if each.file in files)
        choice = max(own, key=lambda each: each.is_certain, default=None)
        scopes.append(Scope(name, files, [each for each in places if each.file in files], choice))
    graph = CallGraph(program)
    return Lanes(calls, scopes, graph, Variations(program, graph))


def _sharing(program: Program, with_lanes: set[File]) -> dict[str, frozenset[File]]:
    merged: dict[str, frozenset[File]] = {}
    for extension, files in program.extensions:
        shared = files & with_lanes
        others = [name for name, each in merged.items() if name == extension.name or shared & each]
        merged[extension.name] = files.union(*map(merged.pop, others))
    return merged


def _in_other_configurations(program: Program) -> Iterator[Place]:
    """A header is read once, but another source may set the macros that it tests otherwise."""
    names = re.compile(rf"\b({'|'.join(intrinsic_parts())}|warpSize)\b".encode())
    for file in program.files:
        for start, end in _unread_by_both_vendors(file):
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


def _unread_by_both_vendors(file: File) -> Sequence[tuple[int, int]]:
    branches = (
        (branch.directive.end, branch.end)
        for chain in file.outline.chains
        if chain.tested and not any(n.startswith("_") or "CUDA" in n for n in chain.tested)
        for branch in chain.branches
        if file.on_device and not is_read(branch.passes + branch.what_if)
    )
    words = re.compile(rb"\w+")
    return [
        (start, end)
        for start, end in branches
        if not any(
            names_rocm(w.decode()) for w in set(words.findall(file.outline.code, start, end))
        )
    ]
