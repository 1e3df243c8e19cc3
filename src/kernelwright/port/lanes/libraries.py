"""The uses of warp-level classes and functions of CUB and cooperative groups.

They are found by text search, since the parser fails on code like `__shared__ A<int>::B held[4]`.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from tree_sitter import Node

from kernelwright.port.code.file import File
from kernelwright.port.code.program import Program, declares
from kernelwright.port.code.syntax import ancestors, kind, owner_before
from kernelwright.port.code.values import expression
from kernelwright.port.compat.contents import counterparts
from kernelwright.port.lanes.lane_use import LaneUse, renaming
from kernelwright.port.model import Edit

# How many template arguments come before the width.
_BEFORE_WIDTH = {
    "WarpReduce": 1,
    "WarpScan": 1,
    "WarpExchange": 2,
    "WarpMergeSort": 2,
    "WarpLoad": 3,
    "WarpStore": 3,
}
_DEFAULT_ALGORITHM = {"WarpLoad": "WARP_LOAD_DIRECT", "WarpStore": "WARP_STORE_DIRECT"}
_WITHOUT_COUNTERPART = re.compile(r"WarpId|\w*WarpStriped\w*")
_TILES = ("thread_block_tile", "tiled_partition")
_OPENING = re.compile(rb"\s*<")
_DELIMITER = re.compile(rb"->|[<>(),;]")
_MAX_ARGUMENTS_LENGTH = 2000


def library_uses(program: Program) -> Iterator[LaneUse]:
    yield from cub_classes(program)
    yield from _cub_functions(program)
    yield from _groups(program)


def cub_classes(program: Program) -> Iterator[LaneUse]:
    for word, before_width in _BEFORE_WIDTH.items():
        for file, start in _uses_of(program, "cub", word):
            given, end = _template_arguments(file, start + len(word))
            missing = before_width - len(given)
            if given and (missing == 0 or (missing == 1 and word in _DEFAULT_ALGORITHM)):
                scope = owner_before(file.with_macros, start) or "cub"
                added = f", {scope}::{_DEFAULT_ALGORITHM[word]}, 32" if missing else ", 32"
                cause = f"{word} with no width spans 64 lanes, where CUB's spans 32."
                fix = f"Give the width: `{word}<{', '.join(given)}{added}>`."
                yield LaneUse(file, start, word, cause, (Edit(end, end, added),), fix=fix)
            elif (
                missing < 0
                and (program.value(file, expression(given[missing])) or 1).bit_count() > 1
            ):
                cause = f"Unless its width is a power of two, {word} works for only one warp of a wavefront."
                fix = "Use the width 32, and give the other lanes a value that changes nothing."
                yield LaneUse(file, start, word, cause, fix=fix)


def _cub_functions(program: Program) -> Iterator[LaneUse]:
    for word, replacement in counterparts("warp32_cub").items():
        cause = "" if "Shuffle" in word else f"hipCUB's {word} counts 64 lanes, and CUB's 32."
        fix = "Work it out from `__lane_id() & 31`."
        for file, start in _uses_of(program, "cub", word):
            yield renaming(file, start, word, replacement, "warp32_cub", cause, fix)
    for word in filter(_WITHOUT_COUNTERPART.fullmatch, program.files_with):
        cause = f"hipCUB's {word} assumes warps of 64 lanes, and CUB's warps of 32."
        fix = "Use a blocked or striped arrangement, and number the warps by `threadIdx`."
        for file, start in _uses_of(
            program, "cub", word, may_be_method="ToWarp" in word or "ToB" in word
        ):
            yield LaneUse(file, start, word, cause, fix=fix)


def _groups(program: Program) -> Iterator[LaneUse]:
    for word, replacement in counterparts("warp32_groups").items():
        cause = "" if word in _TILES else "This group may span 64 lanes, where CUDA's spans 32."
        fix = "Use a tile of 32 threads, and masks of your own."
        for file, start in _uses_of(program, "cooperative_groups", word):
            yield renaming(file, start, word, replacement, "warp32_groups", cause, fix)


def _uses_of(
    program: Program, namespace: str, word: str, *, may_be_method: bool = False
) -> Iterator[tuple[File, int]]:
    """The uses of a library's name: qualified by its namespace, or bare and not the project's own."""
    if namespace not in program.files_with or word not in program.files_with:
        return
    owners = program.names_of(namespace) | ({"."} if may_be_method else set())
    definers = {file for file, name in program.mentions(word) if _shadows_library(name)}
    definers |= {file for file, _ in program.macros.get(word, ())}
    for file in program.files_with[word]:
        # Argument-dependent lookup finds the functions of cooperative groups with no `using`.
        is_visible = namespace != "cub" or _has_using(file, owners)
        is_library_name = is_visible and definers.isdisjoint(file.companions)
        declared = {name.start_byte for name in file.nodes(word) if declares(name)}
        for start in file.words[word]:
            owner = owner_before(file.with_macros, start)
            if owner in owners or (not owner and is_library_name and start not in declared):
                yield file, start


def _shadows_library(name: Node) -> bool:
    """Whether this declaration shadows it. The common `typedef WarpReduce<int> WarpReduce` does not."""
    if not declares(name):
        return False
    is_alias = kind(name.parent) in ("type_definition", "alias_declaration")
    return not is_alias or kind([*ancestors(name), None][1]) == "template_declaration"


def _has_using(file: File, spaces: set[str]) -> bool:
    """Whether a `using` names the namespace, in any file of the same translation unit."""
    using = re.compile(
        rf"\busing\s+(namespace\s+)?(::)?({'|'.join(map(re.escape, spaces))})\b".encode()
    )
    return any(using.search(each.with_macros) for each in file.companions if "using" in each.words)


def _template_arguments(file: File, start: int) -> tuple[list[str], int]:
    """The arguments that follow a template's name, and the end of the last. Empty for no template."""
    code = file.with_macros
    if not (opening := _OPENING.match(code, start)):
        return [], start
    given, first, angles, brackets = [], opening.end(), 0, 0
    for mark in _DELIMITER.finditer(code, first, first + _MAX_ARGUMENTS_LENGTH):
        if mark[0] == b";":
            break
        brackets += (mark[0] == b"(") - (mark[0] == b")")
        if brackets == angles == 0 and mark[0] in (b",", b">"):
            argument = code[first : mark.start()].rstrip()
            given.append(argument.strip().decode(errors="replace"))
            if mark[0] == b">":
                return given, first + len(argument)
            first = mark.end()
        elif brackets == 0:
            angles += (mark[0] == b"<") - (mark[0] == b">")
    return [], start
