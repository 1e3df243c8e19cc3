"""The small edits that the rules share. Each function gives no edits where it cannot be sure.

All but a deletion depend on `torch.version.hip`, which is None for CUDA, and so change nothing there.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import groupby

from kernelwright.port.model import Edit
from kernelwright.port.scripts.syntax import Placed, ScriptFile, is_fatal
from kernelwright.project.python_file import last_name, lines_of, text_of

ON_ROCM = "torch.version.hip"
Edits = tuple[Edit, ...]
Items = ast.List | ast.Tuple
_Import = ast.Import | ast.ImportFrom
# Where a conditional expression needs no parentheses.
_OPEN_PLACES = (ast.stmt, ast.Call, ast.keyword, ast.Dict, ast.List, ast.Tuple)


def insert(offset: int, text: str) -> Edit:
    return Edit(offset, offset, text)


def with_torch(file: ScriptFile, node: Placed, *edits: Edit) -> Edits:
    """The edits, and an `import torch` if the name is not yet bound at the node."""
    if file.imports.get("torch", "torch") != "torch" or file.variable(node, "torch") != "torch":
        return ()  # the name means something else
    function = file.function_of(node)
    uses = file.reads[function.name] if function else []
    blocks = [file.blocks[each] for each in file.lineage(node) if isinstance(each, ast.stmt)]
    earlier = []
    for line, block, binds in _torch_imports(file):
        # An import anywhere in a function hides the module's `torch` in all of that function.
        if binds and function and file.function_of(line) is function and line.lineno > node.lineno:
            return ()
        precedes_calls = block is file.module.body and all(line.lineno < e.lineno for e in uses)
        is_earlier = line.lineno < node.lineno or (function and precedes_calls)
        if is_earlier and any(block is each for each in blocks):
            earlier.append((line, binds))
    if any(binds for _, binds in earlier):
        return edits
    # Where torch is optional, importing it here would make it required.
    if not earlier or (margin := margin_of(file, earlier[0][0])) is None:
        return ()
    return insert(file.line_starts[earlier[0][0].lineno - 1], f"{margin}import torch\n"), *edits


@lru_cache(maxsize=1)
def _torch_imports(file: ScriptFile) -> list[tuple[_Import, list[ast.stmt], bool]]:
    """Each, the block in which torch has been imported after it, and whether it binds that name."""
    found = []
    for line in (node for node in file.nodes if isinstance(node, _Import)):
        module = f"{'.' * line.level}{line.module}." if isinstance(line, ast.ImportFrom) else ""
        if aliases := [each for each in line.names if re.match(r"torch\b", module + each.name)]:
            outer = file.parents[line]
            is_required = isinstance(outer, ast.Try) and file.blocks[line] is outer.body
            is_required &= all(is_fatal(each.body[-1]) for each in getattr(outer, "handlers", ()))
            binds = not module and any(not each.asname for each in aliases)
            found.append((line, file.blocks[line], binds))
            found += [(line, file.blocks[outer], binds)] if is_required else []
    return found


def margin_of(file: ScriptFile, node: Placed) -> str | None:
    """What its line is indented by. None if something else comes first on that line."""
    margin = file.between(file.line_starts[node.lineno - 1], file.span(node)[0])
    return None if margin.strip() else margin


def indent_of(file: ScriptFile) -> str:
    """One level of the file's indentation."""
    found = re.search(rb"(?m)^(?:def|if|for|with|try|class)\b.*:\n+([ \t]+)", file.data)
    return found[1].decode() if found else "    "


def _line_end(file: ScriptFile, node: Placed) -> int | None:
    """Where its last line ends. None if more than a comma and a comment follows it there."""
    rest = re.compile(rb"[ \t]*,?[ \t]*(#.*)?$", re.M).match(file.data, file.span(node)[1])
    return rest.end() if rest else None


def _wrap_lines(file: ScriptFile, first: Placed, last: Placed, before: str, after: str) -> Edits:
    """Indent the nodes, and put a line before them and perhaps one after."""
    margin, end = margin_of(file, first), _line_end(file, last)
    if margin is None or end is None:
        return ()
    start = file.line_starts[first.lineno - 1]
    text = file.between(start, end)
    # Indenting would change a string that spans lines.
    if re.search(r"'''|\"\"\"|\\\n", text):
        return ()
    lines = [margin + before, re.sub(r"(?m)^(?=.*\S)", indent_of(file), text)]
    lines += [margin + after] if after else []
    return with_torch(file, first, Edit(start, end, "\n".join(lines)))


def skip_statements(file: ScriptFile, skipped: Collection[ast.stmt]) -> dict[ast.stmt, Edits]:
    """For each statement, the edit that puts it and its neighbours under a test for CUDA."""
    edits: dict[ast.stmt, Edits] = {}
    for block in {id(file.blocks[each]): file.blocks[each] for each in skipped}.values():
        runs = (list(run) for is_skipped, run in groupby(block, skipped.__contains__) if is_skipped)
        for run in runs:
            edits |= dict.fromkeys(run, _skip_run(file, run))
    return edits


def _skip_run(file: ScriptFile, run: Sequence[ast.stmt]) -> Edits:
    first, start = run[0], file.span(run[0])[0]
    if isinstance(first, ast.If):
        if not file.data.startswith(b"if ", start):
            return ()  # an `elif` cannot be skipped alone
        is_loose = isinstance(first.test, ast.BoolOp | ast.IfExp | ast.NamedExpr)
        if len(run) == 1 and not first.orelse and not is_loose:
            return with_torch(file, first, insert(start + 3, f"not {ON_ROCM} and "))
    return _wrap_lines(file, first, run[-1], f"if not {ON_ROCM}:", "")


def skip_items(file: ScriptFile, items: Items, run: Sequence[ast.expr]) -> Edits:
    """Leave adjacent items out of a list on ROCm."""
    if len(run) == len(items.elts):
        return choose(file, items, "[]" if isinstance(items, ast.List) else "()")
    opening = f"*([] if {ON_ROCM} else ["
    (start, _), (_, end) = _item_span(file, run[0]), _item_span(file, run[-1])
    has_lines = run[0].lineno < lines_of(run[-1])[-1] and start == file.span(run[0])[0]
    if has_lines and (edits := _wrap_lines(file, run[0], run[-1], opening, "]),")):
        return edits
    return with_torch(file, items, Edit(start, end, f"{opening}{file.between(start, end)}])"))


def _item_span(file: ScriptFile, item: ast.expr) -> tuple[int, int]:
    """With the parentheses around it, if it has any."""
    start, end = file.span(item)
    before = re.search(rb"\(\s*\Z", file.data[max(start - 200, 0) : start])
    after = re.compile(rb"\s*\)").match(file.data, end)
    return (start - len(before[0]), after.end()) if before and after else (start, end)


def choose(file: ScriptFile, node: ast.expr, on_rocm: str) -> Edits:
    """Use another expression in place of this one on ROCm."""
    text = f"{on_rocm} if {ON_ROCM} else {file.source(node)}"
    is_open = isinstance(file.parents[node], _OPEN_PLACES)
    return with_torch(file, node, Edit(*file.span(node), text if is_open else f"({text})"))


def list_of(file: ScriptFile, item: ast.expr) -> Items | None:
    """The list that has this item, if it can do with fewer. A tuple only where it stands for one."""
    items = file.parents[item]
    if not isinstance(items, Items):
        return None
    holder = file.parents[items]
    # In these the number of items matters, or their positions.
    is_argument = last_name(getattr(holder, "func", holder)) in ("join", "zip")
    if is_argument or isinstance(holder, ast.Subscript | Items):
        return None
    if isinstance(items, ast.Tuple):
        is_list = isinstance(holder, ast.Call | ast.keyword | ast.AugAssign | ast.Dict)
        return items if is_list and file.data.startswith(b"(", file.span(items)[0]) else None
    variable = holder.targets[0] if isinstance(holder, ast.Assign) else None
    if isinstance(variable, ast.Tuple | ast.List):
        return None
    return None if variable and file.name_of(variable) in _counted_on(file) else items


@lru_cache(maxsize=1)
def _counted_on(file: ScriptFile) -> set[str]:
    """The lists in which the script expects an item to be there, or to be at some index."""
    found = [
        each.value for each in file.every(ast.Attribute) if each.attr in ("pop", "remove", "index")
    ]
    found += (each.value for each in file.every(ast.Assign) if isinstance(each.targets[0], Items))
    for each in file.every(ast.Subscript):
        if any(isinstance(getattr(part, "value", None), int) for part in ast.walk(each.slice)):
            found.append(each.value)
    return set(map(file.name_of, found)) - {""}


def appended(statement: ast.stmt) -> tuple[ast.expr, list[ast.expr]] | None:
    """The list that a statement adds to, and the items, if they are written out there."""
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(value=target, attr="append"), args=[item])):
            return target, [item]
        case ast.Expr(ast.Call(ast.Attribute(value=target, attr="extend"), args=[items])):
            pass
        case ast.AugAssign(target=target, op=ast.Add(), value=items):
            pass
        case _:
            return None
    return (target, items.elts) if isinstance(items, Items) else None


def drop_on_rocm(file: ScriptFile, flag: ast.expr, *, is_rocm_only: bool = False) -> Edits:
    """Keep one flag from ROCm. It is deleted from a list that CUDA never makes."""
    statement, items = file.statement(flag), list_of(file, flag)
    index = items.elts.index(flag) if items else 0
    block = file.blocks[statement]
    previous = appended(block[max(block.index(statement) - 1, 0)])
    before = items.elts[:index] if items and index else previous[1] if previous else []
    # `-Xcompiler` would take the next item as its value.
    if before and re.fullmatch(r"-X\w+|.*-options", text_of(before[-1])):
        return ()
    if is_rocm_only:
        return tuple(_deletions(file, items, index))[:1] if isinstance(items, ast.List) else ()
    if (added := appended(statement)) and added[1] == [flag]:
        return _skip_run(file, [statement])
    return skip_items(file, items, [flag]) if items else ()


def _deletions(file: ScriptFile, items: ast.List, index: int) -> Iterator[Edit]:
    """The ways to delete an item with its comma, and with no comment."""
    spans = [_item_span(file, each) for each in items.elts]
    start, end = spans[index]
    if len(spans) == 1:
        yield Edit(*file.span(items), "[]")
    if index + 1 < len(spans) and file.between(end, spans[index + 1][0]).strip() == ",":
        yield Edit(start, spans[index + 1][0], "")
    if index and file.between(spans[index - 1][1], start).strip() == ",":
        yield Edit(spans[index - 1][1], end, "")
