"""The uses of the warp size: `warpSize` in a kernel, and queries of the device on the host."""

from __future__ import annotations

import re
from collections.abc import Iterator

from tree_sitter import Node

from kernelwright.port.code.file import File
from kernelwright.port.code.program import Program, declares
from kernelwright.port.code.syntax import (
    after,
    ancestors,
    arguments,
    before,
    call_of,
    enclosing,
    is_within,
    kind,
    needs_constant,
    owner_before,
    part,
    text,
    whole_name,
)
from kernelwright.port.code.writes import write_of
from kernelwright.port.compat.contents import counterparts
from kernelwright.port.lanes.calls import is_redefined
from kernelwright.port.lanes.lane_use import LaneUse, renaming

_CAUSE = "The size of a warp is 64 here, where it is 32 on CUDA."
_MANUAL_FIX = "Use 32 in its place, and keep the shuffles and votes to 32 lanes too."
_WRAPPER = "warp32_size_for"
_ATTRIBUTES = ("cudaDevAttrWarpSize", "CU_DEVICE_ATTRIBUTE_WARP_SIZE")
_SCOPES = (
    *("compound_statement", "for_statement", "function_definition", "lambda_expression"),
    *("template_declaration", "field_declaration_list", "declaration_list", "translation_unit"),
)
_NAMED_SCOPES = ("struct_specifier", "class_specifier", "namespace_definition")
_USING = re.compile(rb"\busing\s+namespace\s+(?:\w*::)*(\w+)")


def warp_size_uses(program: Program) -> Iterator[LaneUse]:
    for file, start in built_in_uses(program):
        yield built_in(file, start)
    yield from _properties(program)
    for file, query in _torch_queries(program):
        yield from _wrapped(file, query)
    yield from _attributes(program)


def built_in(file: File, start: int, cause: str = _CAUSE) -> LaneUse:
    return renaming(file, start, "warpSize", "warp32_size", "warp32_size", cause, _MANUAL_FIX)


def built_in_uses(program: Program) -> Iterator[tuple[File, int]]:
    """Each `warpSize`, unless it is certainly a name that the project declares."""
    declared = [
        (file, text(part(holder, "name")))
        for file, name in program.mentions("warpSize")
        if declares(name) and file.function_at(name) is file.outside
        if (holder := enclosing(name, *_NAMED_SCOPES))
    ]
    for file in program.files_with.get("warpSize", ()):
        shadowing = [_scope_declared_in(name) for name in file.nodes("warpSize") if declares(name)]
        is_also_own = program.defines("warpSize", file)
        holders = {holder for owner, holder in declared if owner in file.companions}
        for start in file.words["warpSize"] if file.on_device else ():
            name = file.node_at(start, start + len("warpSize"))
            if owner_before(file.with_macros, start) or is_redefined(
                program, file, "warpSize", start
            ):
                continue
            if name and holders and not holders.isdisjoint(_scopes_seen_from(file, name)):
                continue
            if name is None or _is_built_in(file, name, shadowing, is_also_own):
                yield file, start


def constant_uses(program: Program) -> Iterator[tuple[File, Node]]:
    """Where `warpSize`, or an alias of it, is used as a constant expression. nvcc rejects that."""
    uses = [(f, name) for f, name in program.uses("warpSize") if whole_name(name) == name]
    aliases = {_alias_for(file, name) for file, name in uses if not needs_constant(name)}
    for file, name in (*uses, *program.mentions(aliases.__contains__)):
        meaning = program.meaning(file, name)
        is_warp_size = text(name) == "warpSize" or (meaning and "warpSize" in text(meaning[1]))
        if is_warp_size and needs_constant(name) and not _is_comparison(file, name):
            yield file, name


def _is_comparison(file: File, name: Node) -> bool:
    """The parser may take `a < warpSize && b > (c)` for a template's arguments."""
    listed = enclosing(name, "template_argument_list")
    template = part(listed.parent, "name") if listed else None
    return bool(re.search(r"&&|\|\||\?", text(listed)) or (template and file.variable(template)))


def _alias_for(file: File, name: Node) -> str:
    """The macro or variable that gets its value from this use."""
    holder = enclosing(name, "init_declarator")
    function = file.function_at(name)
    return text(part(holder, "declarator")) if holder else "" if function.node else function.name


def _is_built_in(
    file: File, name: Node, shadowing: list[tuple[int, int]], is_also_own: bool
) -> bool:
    function, start = file.function_at(name), name.start_byte
    if name.type == "field_identifier" or declares(name) or write_of(name, through_elements=False):
        return False
    if kind(name.parent) == "qualified_identifier":
        return True
    if function.node is None and function is not file.outside:
        head = file.outline.code[function.start : start]
        if re.match(rb"#\s*define\s+\w+\([^()]*\bwarpSize\b", head):
            return False
    is_shadowed = any(first <= start < last for first, last in shadowing)
    return not is_shadowed and not (is_also_own and function.is_for_host)


def _scopes_seen_from(file: File, name: Node) -> Iterator[str]:
    """The classes and namespaces whose members need no qualifier here."""
    yield from re.findall(r"(\w+)\s*(?:<[^()]*>\s*)?::\s*~?\w+$", file.function_at(name).head)
    yield from (found.decode() for found in _USING.findall(file.plain, 0, name.start_byte))
    for holder in (each for each in ancestors(name) if each.type in _NAMED_SCOPES):
        heads = (each for each in holder.named_children if each != part(holder, "body"))
        yield from (word for each in heads for word in file.words_of(each))


def _scope_declared_in(name: Node) -> tuple[int, int]:
    for holder in ancestors(name):
        is_prototype = holder.type in ("declaration", "field_declaration") and any(
            each.type == "parameter_list" and is_within(each, holder) for each in ancestors(name)
        )
        if is_prototype or holder.type in _SCOPES:
            is_class = holder.type == "field_declaration_list"
            return (holder if is_class else name).start_byte, holder.end_byte
    return name.byte_range


def _properties(program: Program) -> Iterator[LaneUse]:
    """Each `properties.warpSize`, except for members of the project's own classes."""
    fields = [(f, n) for f, n in program.mentions("warpSize") if n.type == "field_identifier"]
    has_own_field = any(declares(name) for _, name in fields)
    for file, name in fields:
        access = name.parent
        if (
            not (access and (owner := part(access, "argument")))
            or write_of(access, through_elements=False)
            or call_of(name)
        ):
            continue
        variable = file.variable(owner) if owner.type == "identifier" else None
        if not has_own_field or "DeviceProp" in text(variable.declaration if variable else owner):
            yield from _wrapped(file, access)
        elif (
            owner.type != "this"
            and not (variable and variable.type != "auto")
            and not _is_wrapped(access)
        ):
            cause = "This may be the device's warpSize, which is 64 here, or your own class's."
            fix = (
                f"If it is the device's, write `{_WRAPPER}({text(access)})`. If not, name the type."
            )
            yield LaneUse(file, access.start_byte, "warpSize", cause, fix=fix)


def _wrapped(file: File, query: Node) -> Iterator[LaneUse]:
    if not _is_wrapped(query):
        edits = before(query, f"{_WRAPPER}("), after(query, ")")
        yield LaneUse(file, query.start_byte, "warpSize", _CAUSE, edits, "warp32_size", _MANUAL_FIX)


def _is_wrapped(query: Node) -> bool:
    holder = query.parent.parent if query.parent else None
    return text(part(holder, "function")).startswith(_WRAPPER)


def _torch_queries(program: Program) -> Iterator[tuple[File, Node]]:
    for file, name in program.mentions("warp_size"):
        call = call_of(name)
        is_bare = whole_name(name) == name and not program.defines("warp_size", file)
        is_torch_function = is_bare or owner_before(file.with_macros, name.start_byte) in (
            "cuda",
            "hip",
        )
        if call and is_torch_function and not arguments(call):
            yield file, call


def _attributes(program: Program) -> Iterator[LaneUse]:
    if not any(name in program.files_with for name in _ATTRIBUTES):
        return
    names = counterparts("warp32_attribute")
    for file, name in program.uses(names.__contains__):
        asked = "".join(map(text, arguments(call_of(name))[1:2])).rpartition(":")[2]
        # A helper may pass on whichever attribute it is given.
        if asked in _ATTRIBUTES or not asked.startswith(("cudaDevAttr", "CU_DEVICE_ATTRIBUTE")):
            old = text(name)
            yield renaming(
                file, name.start_byte, old, names[old], "warp32_attribute", _CAUSE, _MANUAL_FIX
            )
