"""Collects the facts about a script that do not depend on the vendor."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

import libcst as cst

from kernelwright.port.scripts.model import Outline
from kernelwright.port.scripts.syntax import Node, Tree, bound_names, is_fatal, last_name, string_of
from kernelwright.port.scripts.vendors import names_rocm

_GPU_STRING = re.compile(r"\S*\.cu|cuda|(-D)?(WITH|USE)_CUDA(=1)?")
_GPU_SWITCH = re.compile(r"cuda|gpu", re.I)


def outline_of(tree: Tree, torch: tuple[int, int]) -> Outline:
    assigned: set[str] = set()
    in_loop: dict[Node, set[str]] = defaultdict(set)
    for target in tree.every(cst.AssignTarget):
        names = bound_names(target.target) or ()
        assigned.update(names)
        for outer in tree.lineage(target):
            if isinstance(outer, cst.For | cst.While):
                in_loop[outer].update(names)
    functions = {each.name.value: each for each in tree.every(cst.FunctionDef)}
    words = {node.value for node in tree.every(cst.Name)}
    strings = {node.raw_value for node in tree.every(cst.SimpleString)}
    builds = frozenset(filter(_builds_gpu_code, tree.nodes))
    holders = _around(tree, [*builds, *filter(_names_gpu_code, tree.nodes)])
    calls = list(tree.every(cst.Call))
    holders |= _around(tree, (each for each in calls if functions.get(last_name(each)) in holders))
    imports = list(_torch_imports(tree))[::-1]
    return Outline(
        tree=tree,
        torch=torch,
        functions=functions,
        called=frozenset(last_name(each) for each in calls if _is_own_call(each)),
        assigned=frozenset(assigned),
        assigned_in_loop=in_loop,
        declared_global=frozenset(
            item.name.value
            for each in (*tree.every(cst.Global), *tree.every(cst.Nonlocal))
            for item in each.names  # type: ignore[attr-defined]
        ),
        used_by_index=frozenset(filter(None, map(_list_used_by_index, tree.nodes))),
        knows_rocm=any(names_rocm(word) for word in words | strings if word.isidentifier()),
        has_rocm_choice=bool(strings & {"rocm", "amd"}) or _compares_with_hip(tree),
        gpu_builds=builds,
        holds_gpu_mark=holders,
        torch_imports={tree.parent(line): line for line, _ in imports},
        torch_bindings={tree.parent(line): line for line, binds in imports if binds},
    )


def _is_own_call(call: cst.Call) -> bool:
    return not isinstance(call.func, cst.Attribute) or last_name(call.func.value) in ("self", "cls")


def _list_used_by_index(node: Node) -> str:
    match node:
        case cst.Call(func=cst.Attribute(value=items, attr=cst.Name(value="pop"))):
            return last_name(items)
        case cst.Subscript(value=items, slice=[cst.SubscriptElement(slice=place), *_]):
            ends = (getattr(place, name, None) for name in ("value", "lower", "upper"))
            if any(isinstance(end, cst.Integer | cst.UnaryOperation) for end in ends):
                return last_name(items)
    return ""


def _compares_with_hip(tree: Tree) -> bool:
    return any(string_of(each.comparator) == "hip" for each in tree.every(cst.ComparisonTarget))


def _builds_gpu_code(node: Node) -> bool:
    if isinstance(node, cst.Call) and last_name(node) in ("load", "load_inline"):
        owner = last_name(node.func.value) if isinstance(node.func, cst.Attribute) else ""
        return len(node.args) > 1 and owner in ("", "cpp_extension")
    return last_name(node) == "CUDAExtension"


def _names_gpu_code(node: Node) -> bool:
    match node:
        case cst.SimpleString() | cst.FormattedString():
            return bool(_GPU_STRING.fullmatch(string_of(node)))
        case cst.Assign(value=cst.Name(value="True")):
            return bool(_GPU_SWITCH.search(last_name(node.targets[0].target)))
    return False


def _around(tree: Tree, nodes: Iterable[Node]) -> frozenset[Node]:
    return frozenset(outer for node in nodes for outer in tree.lineage(node))


def _torch_imports(tree: Tree) -> Iterator[tuple[Node, bool]]:
    """Each statement after which torch has been imported, and whether it binds that name."""
    for node in tree.nodes:
        if isinstance(node, cst.Import):
            aliases = [a for a in node.names if a.evaluated_name.partition(".")[0] == "torch"]
            binds = any(not alias.asname for alias in aliases)
            if not aliases:
                continue
        elif isinstance(node, cst.ImportFrom) and node.module and not node.relative:
            binds = False
            if tree.text(node.module).partition(".")[0] != "torch":
                continue
        else:
            continue
        line = tree.parent(node)
        if not isinstance(line, cst.SimpleStatementLine):
            continue
        yield line, binds
        outer = tree.parent(tree.parent(line))
        if isinstance(outer, cst.Try) and all(is_fatal(h.body.body[-1]) for h in outer.handlers):
            yield outer, binds
