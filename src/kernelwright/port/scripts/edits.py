"""The small edits that the rules share. Each function gives no edits where it cannot be sure."""

from __future__ import annotations

import re
from collections.abc import Sequence

import libcst as cst

from kernelwright.port.model import Edit
from kernelwright.port.scripts.model import Script
from kernelwright.port.scripts.syntax import Node, Tree, last_name, only_action

ON_ROCM = "torch.version.hip"
Edits = tuple[Edit, ...]
Items = cst.List | cst.Tuple
# Where a conditional expression needs no parentheses.
_OPEN_PLACES = (cst.Assign, cst.AnnAssign, cst.AugAssign, cst.Arg, cst.DictElement, cst.Return)


def insert(offset: int, text: str) -> Edit:
    return Edit(offset, offset, text)


def with_torch(script: Script, node: Node, *edits: Edit) -> Edits:
    """The edits, and an `import torch` if the name is not yet bound at the node."""
    tree, outline = script.tree, script.outline
    start = tree.span(node)[0]
    blocks = [*tree.lineage(node), tree.module]
    if _is_bound_later_in_function(script, node):
        return ()
    bindings = (outline.torch_bindings.get(block) for block in blocks)
    if any(line and tree.span(line)[0] < start for line in bindings):
        return edits
    imports = (outline.torch_imports.get(block) for block in reversed(blocks))
    first = next(filter(None, imports), None)
    if first and tree.span(first)[0] > start:
        first = _first_statement(tree) if tree.parent(first) is tree.module else None
    # Where torch is optional, importing it here would make it required.
    if first is None or "torch" in outline.assigned:
        return ()
    offset = tree.span(first)[0]
    return insert(tree.line_start(offset), f"{indentation(tree, offset)}import torch\n"), *edits


def _is_bound_later_in_function(script: Script, node: Node) -> bool:
    """An import anywhere in a function hides the module's `torch` in all of that function."""
    tree = script.tree
    function = tree.enclosing(node, cst.FunctionDef)
    lines = script.outline.torch_bindings.values()
    starts = [tree.span(line)[0] for line in lines if function and function in tree.lineage(line)]
    return min(starts, default=0) > tree.span(node)[0]


def _first_statement(tree: Tree) -> Node | None:
    """The first import that another may precede."""
    for statement in tree.module.body:
        action = only_action(statement)
        if isinstance(action, cst.BaseString) or "__future__" in tree.text(statement):
            continue
        return statement if isinstance(action, cst.Import | cst.ImportFrom) else None
    return None


def indentation(tree: Tree, offset: int) -> str:
    return _match(rb"[ \t]*", tree, tree.line_start(offset))


def _match(pattern: bytes, tree: Tree, offset: int) -> str:
    found = re.compile(pattern).match(tree.data, offset)
    return found[0].decode(errors="surrogateescape") if found else ""


def _before(tree: Tree, offset: int) -> str:
    return tree.between(max(offset - 120, 0), offset)


def _starts_line(tree: Tree, offset: int) -> bool:
    return tree.line_start(offset) + len(indentation(tree, offset)) == offset


def _ends_line(tree: Tree, offset: int) -> bool:
    return bool(_match(rb"[ \t]*,?[ \t]*(#.*)?\n", tree, offset))


def _indented(tree: Tree, start: int, end: int) -> str | None:
    """None if that might change a string that spans lines."""
    text = tree.between(start, end)
    if re.search(r"'''|\"\"\"|\\\n", text):
        return None
    return re.sub(r"(?m)^(?=.*\S)", tree.module.default_indent, text)


def skip_statements(script: Script, run: Sequence[Node]) -> Edits:
    """Put adjacent statements under `if not torch.version.hip:`."""
    tree, first = script.tree, run[0]
    offset = tree.span(first)[0]
    start, end = tree.line_start(offset), tree.line_end(tree.span(_last_line(run[-1]))[1])
    if len(run) == 1 and isinstance(first, cst.If) and not first.orelse:
        is_loose = isinstance(first.test, cst.BooleanOperation | cst.IfExp | cst.NamedExpr)
        if not is_loose and _match(rb"if ", tree, offset):
            return with_torch(script, first, insert(offset + 3, f"not {ON_ROCM} and "))
    body = _indented(tree, start, end)
    if body is None:
        return ()
    header = f"{indentation(tree, offset)}if not {ON_ROCM}:\n"
    return with_torch(script, first, Edit(start, end, header + body))


def _last_line(node: Node) -> Node:
    while isinstance(node, cst.If | cst.Else | cst.For):
        node = getattr(node, "orelse", None) or node.body.body[-1]
    return node


def skip_items(script: Script, items: Items, first: int, last: int) -> Edits:
    """Leave the items from `first` to `last` out of a list on ROCm."""
    tree = script.tree
    if (first, last) == (0, len(items.elements) - 1):
        return choose(script, items, "[]" if isinstance(items, cst.List) else "()")
    start = tree.outer_span(items.elements[first].value)[0]
    end = tree.outer_span(items.elements[last].value)[1]
    opening = f"*([] if {ON_ROCM} else ["
    if tree.line_end(start) < end and _starts_line(tree, start) and _ends_line(tree, end):
        margin, line = indentation(tree, start), tree.line_start(start)
        if body := _indented(tree, line, tree.line_end(end)):
            text = f"{margin}{opening}\n{body}\n{margin}]),"
            return with_torch(script, items, Edit(line, tree.line_end(end), text))
    return with_torch(script, items, Edit(start, end, f"{opening}{tree.between(start, end)}])"))


def choose(script: Script, node: cst.BaseExpression, on_rocm: str) -> Edits:
    """Use another expression in place of this one on ROCm."""
    tree = script.tree
    start, end = tree.outer_span(node)
    text = f"{on_rocm} if {ON_ROCM} else {tree.between(start, end)}"
    parent = tree.parent(node)
    is_open = isinstance(parent, (*_OPEN_PLACES, cst.Element)) and not getattr(parent, "star", "")
    return with_torch(script, node, Edit(start, end, text if is_open else f"({text})"))


def quoted_like(node: cst.SimpleString, text: str) -> str:
    return f"{node.quote}{text}{node.quote}"


def position(script: Script, node: Node) -> tuple[Items, cst.Element] | None:
    """The list that has the node as an item. A tuple counts only where it stands for a list."""
    tree = script.tree
    element = tree.parent(node)
    items = tree.parent(element)
    if not isinstance(element, cst.Element) or not isinstance(items, Items):
        return None
    holder = tree.parent(items)
    is_list = isinstance(items, cst.List) or (
        items.lpar and isinstance(holder, cst.Arg | cst.AugAssign | cst.DictElement)
    )
    name = last_name(holder.targets[0].target) if isinstance(holder, cst.Assign) else None
    return (items, element) if is_list and name not in script.outline.used_by_index else None


def appended(statement: Node) -> tuple[Node, Sequence[Node]] | None:
    """The list that a statement adds to, and the items, if they are written out there."""
    match only_action(statement):
        case (
            cst.Call(func=cst.Attribute(value=target), args=[cst.Arg(value=added, star="")]) as call
        ):
            if last_name(call) == "append":
                return target, [added]
            if last_name(call) != "extend":
                return None
        case cst.AugAssign(target=target, operator=cst.AddAssign(), value=added):
            pass
        case _:
            return None
    if isinstance(added, Items) and all(isinstance(e, cst.Element) for e in added.elements):
        return target, [element.value for element in added.elements]
    return None


def drop_on_rocm(script: Script, node: cst.BaseExpression) -> Edits:
    """Keep a flag from ROCm. It is deleted only from code that CUDA never runs."""
    tree = script.tree
    # `-Xcompiler` would take the next item as its value.
    if re.search(r"-(X\w+|\w+-options)['\"],\s*\Z", _before(tree, tree.outer_span(node)[0])):
        return ()
    statement = tree.statement(node)
    added = appended(statement)
    is_alone = added and list(added[1]) == [node]
    if node not in script.cuda.reached:
        return _remove_statement(tree, statement) if is_alone else _remove_item(script, node)
    if is_alone and isinstance(statement, cst.SimpleStatementLine):
        return skip_statements(script, [statement])
    if place := position(script, node):
        index = place[0].elements.index(place[1])
        return skip_items(script, place[0], index, index)
    return ()


def _remove_item(script: Script, node: cst.BaseExpression) -> Edits:
    tree = script.tree
    place = position(script, node)
    if not place:
        return ()
    items, element = place
    start, end = tree.outer_span(node)
    # A tuple of one needs a comma.
    if isinstance(items, cst.Tuple) and len(items.elements) == 2:
        return ()
    if _starts_line(tree, start) and _match(rb"[ \t]*,?[ \t]*\n", tree, end):
        is_whole = not isinstance(element.comma, cst.Comma) or _match(rb"[ \t]*,", tree, end)
        if is_whole:
            return (Edit(tree.line_start(start), tree.line_end(end) + 1, ""),)
    if not isinstance(element.comma, cst.Comma):
        before = re.search(r",[ \t]*\Z", _before(tree, start))
        return (Edit(start - len(before[0]) if before else start, end, ""),)
    if not (comma := _match(rb"[ \t]*,[ \t]*", tree, end)):
        return ()
    if _ends_line(tree, end) and not _starts_line(tree, start):
        space = tree.data[start - 1 : start] == b" "
        return (Edit(start - space, end + len(comma.rstrip()), ""),)
    return (Edit(start, end + len(comma), ""),)


def _remove_statement(tree: Tree, statement: Node) -> Edits:
    start, end = tree.span(statement)
    block = tree.parent(statement)
    # The block must not end up empty. Its other statements may be removed too.
    if isinstance(block, cst.IndentedBlock) and block.body[0] is statement:
        following = block.body[1:2]
        if not following or "std=" in tree.text(following[0]):
            return ()
    return (Edit(tree.line_start(start), min(tree.line_end(end) + 1, len(tree.data)), ""),)
