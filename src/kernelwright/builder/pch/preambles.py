"""The preamble of each source, which may be precompiled in its place.

A PCH never supplies an include that the file lacks. It may change the order of
the file's includes only among headers that are known to mean the same in any order.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from functools import cache, partial

from kernelwright.builder.commands import search_path
from kernelwright.builder.pch.child.compiling.protocol import Part, Preamble
from kernelwright.builder.pch.syntax import Files
from kernelwright.builder.pch.walk import HEAVY, Block, blocks_of
from kernelwright.builder.plan import Plan, Step
from kernelwright.project.model import Source

_REORDERS = re.compile(r"--?(include|imacros|iquote|isystem|idirafter|pre-include)")
# With the heavy headers, those that compile alone, and whose order changes none of torch's lines.
_MOVABLE = re.compile(
    r"[a-z_]+|(std\w+|math|string|float|limits|assert|omp|cuda|cuda_runtime(_api)?)\.h"
    r"|hip/hip_(runtime(_api)?|fp16)\.h"
    r"|c10/(hip/HIP|cuda/CUDA)(Stream|Guard|Exception)\.h"
)
# If one of these is the first to reach the C library, `fopen` comes to mean `fopen64`.
_PYTHON = re.compile(r"Python\.h|pybind11/(pybind11|stl)\.h|torch/python\.h")


def sharing_group(source: Source, preamble: Preamble) -> object:
    """Equal for the sources that are likely to share a PCH."""
    # clang chains PCHs, so for HIP that of a smaller header is a part of a larger one's chain.
    size = 0 if source.on_device else HEAVY[preamble.heaviest]
    content = size if preamble.is_movable else preamble.first
    return source.on_device, source.flags, source.supplied, content


def find_preambles(plan: Plan, steps: Sequence[Step]) -> dict[Source, Preamble]:
    """The preambles of the sources that `steps` compile."""
    files_for = cache(partial(Files, os.path.realpath(plan.folder), f"{plan.mirror.tree}/"))
    found: dict[Source, Preamble] = {}
    for step, source in _candidates(plan, steps):
        blocks, guards = blocks_of(files_for(_include_folders(step)), step.inputs[0], source.flags)
        if preamble := _divide(blocks, guards, on_device=source.on_device):
            found[source] = preamble
    return found


def _candidates(plan: Plan, steps: Sequence[Step]) -> Iterator[tuple[Step, Source]]:
    """The steps that reach an expensive header, and whose compiler could precompile it."""
    scan, target = plan.scan, plan.target
    compiles = [(step, step.source) for step in steps if step.source]
    if compiles and plan.options.pch and plan.extension.uses_torch and target.torch:
        heavy = {f for f in scan.includes for name in scan.headers_of(f) if name in HEAVY}
        for step, source in compiles if heavy else ():
            can_precompile = target.backend.precompiles or not source.on_device
            # Where flags add to the search path or force an include, the order is not the file's own.
            can_precompile &= not any(map(_REORDERS.match, source.flags))
            if can_precompile and not heavy.isdisjoint(scan.reach(source.path)):
                yield step, source


def _include_folders(step: Step) -> tuple[str, ...]:
    folders = search_path.paths_in(step.argv)[0]
    return tuple(folder for folder in folders if not folder.startswith("sys/"))


def _divide(blocks: list[Block], guards: list[str], *, on_device: bool) -> Preamble | None:
    """Divide a preamble after its heaviest include. None if it has no heavy one."""
    heavy = [(name, n) for n, b in enumerate(blocks, 1) for name in b.includes if name in HEAVY]
    if not heavy:
        return None
    heaviest, end = max(heavy, key=lambda each: HEAVY[each[0]])
    last = max(n for n, block in enumerate(blocks, 1) if block.includes)
    first, rest = blocks[:end], blocks[end:last]
    is_movable = HEAVY[heaviest] > 0 and _is_movable(first, on_device=on_device)
    return Preamble(_join(first), heaviest, _join(rest), is_movable, tuple(guards))


def _is_movable(blocks: Sequence[Block], *, on_device: bool) -> bool:
    # HIP's compiler reads the C library before the first line of the file.
    has_c_library = on_device
    for block in blocks:
        for name in block.includes:
            if _PYTHON.fullmatch(name):
                if not has_c_library:
                    return False
            elif name not in HEAVY and not _MOVABLE.fullmatch(name):
                return False
        has_c_library |= block.lines[0].startswith(("#include <torch/", "#include <ATen/"))
    return True


def _join(blocks: Sequence[Block]) -> Part:
    tested = sorted({name for block in blocks for name in block.asked})
    return Part(tuple(line for block in blocks for line in block.lines), tuple(tested))
