"""A Triton kernel that reads or writes before the start of a tensor.

## What it does
Finds a load or a store whose index is negative in the first lane of the first program, with no mask
that could turn that lane off. It warns, since the tensor may be a view into a larger one.

## Why is this bad?
On AMD, Triton often reaches a tensor through a buffer that starts at its pointer. An access before
that reads 0 or writes nothing, with no error, where NVIDIA reaches the memory that lies there.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from kernelwright.base.checks import Code
from kernelwright.machine.git import Git
from kernelwright.port.model import Problem
from kernelwright.port.scan import Scanned, Subject
from kernelwright.port.triton.conditions import Reach, reach_within
from kernelwright.port.triton.sources import TritonSources, is_kernel
from kernelwright.port.triton.values import argument, bindings, whole_number
from kernelwright.project.python_file import PythonFile, last_name

EXAMPLES = [("i = tl.arange(0, BLOCK)\nprevious = tl.load(x + i - 1, mask=i < n)", None)]
# The place of the mask among the arguments.
_MASKS = {"triton.language.load": 1, "triton.language.store": 2}
_FIX = "Mask that lane, as with `mask=(i >= 1) & (i < n)`, or pass a tensor that starts earlier."
_MAX_DEPTH = 12


def find(subject: Subject, scanned: Scanned, git: Git) -> Iterator[Problem]:
    sources = subject.triton
    for file in sources.files_with(r"tl\.(load|store)\([^\n]*- ?\d"):
        for call in file.every(ast.Call):
            if (index := _first_index(file, call)) and _is_run_by_first_lane(sources, file, call):
                cause = f"The first lane of the first program has the index {index} here."
                reach = min(Reach.MAYBE, sources.reach(file, call))
                yield from sources.problems(file, call, reach, Code.OUT_OF_BOUNDS, cause, _FIX)


def _first_index(file: PythonFile, call: ast.Call) -> int | None:
    """If this is an access at a parameter plus an index, and that index is negative."""
    if file.name_of(call.func) not in _MASKS or not call.args:
        return None
    pointer, index = call.args[0], 0
    while isinstance(pointer, ast.BinOp) and isinstance(pointer.op, ast.Add | ast.Sub):
        if (term := _first_value(file, pointer.right)) is None:
            return None
        index += term if isinstance(pointer.op, ast.Add) else -term
        pointer = pointer.left
    bound = bindings(file, pointer) if isinstance(pointer, ast.Name) else []
    is_parameter = len(bound) == 1 and isinstance(bound[0].target, ast.arg)
    return index if is_parameter and index < 0 else None


def _is_run_by_first_lane(sources: TritonSources, file: PythonFile, call: ast.Call) -> bool:
    kernel = file.function_of(call)
    mask = argument(call, "mask", _MASKS[file.name_of(call.func)])
    if not (kernel and is_kernel(file, kernel)) or (mask and not _is_upper_bound(file, mask)):
        return False
    returns = (each.lineno for each in ast.walk(kernel) if isinstance(each, ast.Return))
    is_in_loop = any(isinstance(each, ast.For) for each in file.lineage(call))
    # Another kernel that calls this one may pass a pointer into the middle of a tensor.
    is_called = any(
        getattr(other.parents[use], "func", None) is use
        for other, use in sources.uses(file, kernel.name)
    )
    is_skipped = is_in_loop or any(line < call.lineno for line in returns)
    return reach_within(file, call) is Reach.ALWAYS and not (is_called or is_skipped)


def _is_upper_bound(file: PythonFile, mask: ast.expr) -> bool:
    """Such as `i < n`, which holds in the first lane for any size."""
    match _followed(file, mask):
        case ast.Compare(index, [ast.Lt() | ast.LtE()], [ast.Name() | ast.Constant() as size]):
            first = _first_value(file, index)
            return first is not None and first <= 0 and _first_value(file, size) != 0
    return False


def _first_value(file: PythonFile, node: ast.expr, depth: int = 0) -> int | None:
    """An expression's value in the first lane of the first program, if the text shows it."""
    match node := _followed(file, node):
        case ast.Call(function, [start, *_]) if last_name(function) == "arange":
            return whole_number(start)
        case ast.Call(function) if last_name(function) == "program_id":
            return 0
        case ast.BinOp(left, operator, right) if depth < _MAX_DEPTH:
            one, other = (_first_value(file, each, depth + 1) for each in (left, right))
            if isinstance(operator, ast.Mult) and 0 in (one, other):
                return 0
            if one is not None and other is not None:
                results = {ast.Add: one + other, ast.Sub: one - other, ast.Mult: one * other}
                return results.get(type(operator))
    return whole_number(node)


def _followed(file: PythonFile, node: ast.expr) -> ast.expr:
    """For a variable that is set once, its value."""
    bound = bindings(file, node) if isinstance(node, ast.Name) else []
    return (len(bound) == 1 and not bound[0].is_loop and bound[0].value) or node
