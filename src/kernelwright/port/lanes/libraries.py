"""The places of CUB's and cooperative groups' classes and functions that work within a warp."""

from __future__ import annotations

from collections.abc import Iterator

from tree_sitter import Node

from kernelwright.port.code.file import File
from kernelwright.port.code.program import Program, WordTest, declares
from kernelwright.port.code.syntax import after, ancestors, arguments, scope_of, text, whole_name
from kernelwright.port.compat.contents import counterparts
from kernelwright.port.lanes.place import Place, renaming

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
_WITHOUT_COUNTERPART = r"WarpId|\w*WarpStriped\w*"
_TILES = ("thread_block_tile", "tiled_partition")


def library_places(program: Program) -> Iterator[Place]:
    yield from cub_classes(program)
    yield from _cub_functions(program)
    yield from _groups(program)


def cub_classes(program: Program) -> Iterator[Place]:
    for file, name in _names_in(program, "cub", _BEFORE_WIDTH.__contains__):
        word, given = text(name), arguments(name.parent)
        missing = _BEFORE_WIDTH[word] - len(given)
        if given and (missing == 0 or (missing == 1 and word in _DEFAULT_ALGORITHM)):
            scope = f"{scope_of(name)}::" if scope_of(name) else ""
            added = f", {scope}{_DEFAULT_ALGORITHM[word]}, 32" if missing else ", 32"
            cause = f"{word} with no width spans 64 lanes, where CUB's spans 32."
            fix = f"Give the width: `{word}<{', '.join(map(text, given))}{added}>`."
            yield Place(file, name.start_byte, word, cause, (after(given[-1], added),), fix=fix)
        elif missing < 0 and (width := program.value(file, given[missing])) and width & (width - 1):
            cause = f"With a width that is no power of two, {word} serves one warp in a wavefront."
            fix = "Use the width 32, and give the lanes beyond your count a value that changes nothing."
            yield Place(file, name.start_byte, word, cause, fix=fix)


def _cub_functions(program: Program) -> Iterator[Place]:
    names = counterparts("warp32_cub")
    for file, name in _names_in(program, "cub", names.__contains__):
        word = text(name)
        cause = (
            "" if word.startswith("Shuffle") else f"hipCUB's {word} counts 64 lanes, and CUB's 32."
        )
        fix = "Work it out from `__lane_id() & 31`."
        yield renaming(file, name.start_byte, word, names[word], "warp32_cub", cause, fix)
    if "cub" in program.files_with:
        for file, name in program.uses(_WITHOUT_COUNTERPART):
            if _is_of(name, program.names_of("cub")) or name.type == "field_identifier":
                cause = f"hipCUB's {text(name)} goes by warps of 64, and CUB's by warps of 32."
                fix = "Use a blocked or striped arrangement, and number the warps by `threadIdx`."
                yield Place(file, name.start_byte, text(name), cause, fix=fix)


def _groups(program: Program) -> Iterator[Place]:
    names = counterparts("warp32_groups")
    for file, name in _names_in(program, "cooperative_groups", names.__contains__):
        word, size = text(name), program.value(file, next(iter(arguments(name.parent)), None))
        if word in _TILES and size and size > 32:
            continue
        cause = "" if word in _TILES else "This group may span 64 lanes, where CUDA's spans 32."
        fix = "Use a tile of 32 threads, and masks of your own."
        yield renaming(file, name.start_byte, word, names[word], "warp32_groups", cause, fix)


def _names_in(program: Program, namespace: str, test: WordTest) -> Iterator[tuple[File, Node]]:
    """The names that have the namespace before them, or that a `using` may have brought in."""
    if namespace not in program.files_with:
        return
    spaces, found = program.names_of(namespace), list(program.mentions(test))
    # `typedef WarpReduce<int> WarpReduce` is usual, and defines no other template.
    own = {
        text(name)
        for _, name in found
        if declares(name) and not any(e.type == "type_definition" for e in ancestors(name))
        if not (name.parent and name.parent.type == "alias_declaration" and _is_in_a_block(name))
    }
    for file, name in found:
        is_own = text(name) in own or text(name) in program.macros or declares(name)
        if scope_of(name) in spaces or (
            _is_of(name, spaces) and not is_own and _may_use(file, spaces)
        ):
            yield file, name


def _is_in_a_block(name: Node) -> bool:
    return any(each.type == "compound_statement" for each in ancestors(name))


def _is_of(name: Node, spaces: set[str]) -> bool:
    return scope_of(name) in spaces or (
        not scope_of(name) and whole_name(name).type != "field_expression"
    )


def _may_use(file: File, spaces: set[str]) -> bool:
    """Whether a `using` names the namespace, here or in a file that is compiled along."""
    return any(
        holder.type == "using_declaration"
        for other in file.companions
        for space in spaces
        for name in other.nodes(space)
        for holder, _ in zip(ancestors(name), range(3), strict=False)
    )
