"""A script's text: where each node is, and which other nodes its value comes from."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from itertools import islice

from kernelwright.project.python_file import PythonFile, last_name, text_of
from kernelwright.project.script.loads import is_load

Choice = ast.If | ast.IfExp
Placed = ast.stmt | ast.expr
_ADDS_ITEMS = ("append", "extend", "insert", "update", "add", "setdefault")
_ROCM_NAME = re.compile(r"torch\.version\.(hip|rocm)|.*\b(ROCM_HOME|HIP_HOME|IS_HIP_EXTENSION)")
_ROCM_WORD = re.compile(r"(?<![a-z])(rocm|hip|amd)(?![a-z]|64)", re.I)
# What comes before `torch.version.hip` in a test for CUDA that accepts ROCm too.
_ACCEPTS_ROCM = re.compile(
    r"(\bor|(is None|not CUDA_HOME|not torch\.version\.cuda)\)?\s+and\s+not)\s+\Z"
)


class ScriptFile(PythonFile):
    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.data = text.encode(errors="surrogateescape")
        self.line_starts = [0, *(match.end() for match in re.finditer(b"\n", self.data))]
        self.functions = {each.name: each for each in self.every(ast.FunctionDef)}
        self.strings = [n for n in self.every(ast.expr) if text_of(n) and not self._is_part(n)]
        # For each statement, the list of statements that it is in.
        self.blocks: dict[ast.AST, list[ast.stmt]] = {}
        for _, value in (field for node in self.nodes for field in ast.iter_fields(node)):
            if isinstance(value, list) and value and isinstance(value[0], ast.stmt):
                self.blocks |= dict.fromkeys(value, value)
        shared = {name for each in self.every(ast.Global) for name in each.names}
        bound = (
            n for n in self.every(ast.Name) if isinstance(n.ctx, ast.Store) and n.id not in shared
        )
        self._locals = {(self.function_of(each), each.id) for each in bound}
        self._locals |= {(self.function_of(each), each.arg) for each in self.every(ast.arg)}
        self.reads: dict[str, list[ast.Name]] = defaultdict(list)
        for name in self.every(ast.Name):
            self.reads[self.variable(name)] += [name] if isinstance(name.ctx, ast.Load) else []

    def variable(self, node: ast.AST, name: str = "") -> str:
        """A key for the variable that the node names, or that has this name there. Else empty."""
        name = name or self.name_of(node)
        scopes = (each for each in self.lineage(node) if (each, name) in self._locals)
        return next((f"{id(each)}.{name}" for each in scopes), name) if name else ""

    def _is_part(self, string: ast.expr) -> bool:
        parent = self.parents[string]
        return bool(text_of(parent)) or last_name(parent) == "format"

    def span(self, node: Placed) -> tuple[int, int]:
        """Byte offsets, without the parentheses around an expression."""
        end = self.line_starts[(node.end_lineno or 1) - 1] + (node.end_col_offset or 0)
        return self.line_starts[node.lineno - 1] + node.col_offset, end

    def between(self, start: int, end: int) -> str:
        return self.data[start:end].decode(errors="surrogateescape")

    def source(self, node: Placed) -> str:
        return self.between(*self.span(node))

    def statement(self, node: ast.AST) -> ast.stmt:
        return next(each for each in self.lineage(node) if isinstance(each, ast.stmt))

    def declares(self, node: ast.AST) -> bool:
        return self.name_of(node).endswith("CUDAExtension") or is_load(self, node)

    def runs_a_program(self, call: ast.Call) -> bool:
        return bool(re.fullmatch(r"subprocess\.\w+|os\.(system|popen)", self.name_of(call.func)))

    def inputs(self, node: ast.AST, stop: Callable[[ast.AST], bool] | None = None) -> list[ast.AST]:
        """The node's parts, all that is stored in the variables among them, and so on.

        The tests that choose among a variable's values count too. The order of statements is ignored, so
        this may have more than the value really comes from. It leaves out what `stop` is true of.
        """
        found, seen = [], set()
        pending: list[ast.AST | str] = [node]
        for each in pending:
            if each in seen or (stop and not isinstance(each, str) and stop(each)):
                continue
            seen.add(each)
            if isinstance(each, str):
                pending += (values := self.stored.get(each, []))
                if len(values) > 1:
                    pending += (test for value in values for test in self.tests_around(value))
            else:
                found.append(each)
                pending += (*ast.iter_child_nodes(each), self.variable(each))
        return found

    @cached_property
    def stored(self) -> dict[str, list[ast.expr]]:
        """What is put in each variable or parameter, and what each function returns."""
        stored = defaultdict(list)
        for name, value in (pair for node in self.nodes for pair in self._stores(node)):
            stored[name].append(value)
        # Each variable and option in these has a value of its own.
        return {name: stored[name] for name in stored if name not in ("", "os.environ", "sys.argv")}

    def _stores(self, node: ast.AST) -> Iterator[tuple[str, ast.expr]]:
        match node:
            case ast.Assign(targets=targets, value=value):
                yield from ((name, value) for each in targets for name in self._variables(each))
            case ast.AugAssign() | ast.AnnAssign() | ast.NamedExpr() if node.value:
                yield from ((name, node.value) for name in self._variables(node.target))
            case ast.For() | ast.comprehension():
                yield from ((name, node.iter) for name in self._variables(node.target))
            case ast.Return() if node.value and (function := self.function_of(node)):
                yield from ((name, node.value) for name in (function.name, f"self.{function.name}"))
            case ast.Call(func=ast.Attribute(value=items, attr=method)) if method in _ADDS_ITEMS:
                yield from ((name, each) for name in self._variables(items) for each in node.args)
            case ast.Call(func=ast.Name(id=name)) if name in self.functions:
                callee = self.functions[name]
                for each, argument in zip(callee.args.args, node.args, strict=False):
                    yield (parameter := self.variable(callee, each.arg)), argument
                    # A function that adds to its parameter adds to the caller's list.
                    reads = self.reads[parameter]
                    adding = (r for r in reads if last_name(self.parents[r]) in _ADDS_ITEMS)
                    yield from ((self.variable(argument), read) for read in islice(adding, 1))
                yield from ((self.variable(callee, k.arg), k.value) for k in node.keywords if k.arg)

    def _variables(self, target: ast.expr) -> list[str]:
        if isinstance(target, ast.Subscript | ast.Starred):
            return self._variables(target.value)
        if isinstance(target, ast.Tuple | ast.List):
            return [name for each in target.elts for name in self._variables(each)]
        return [self.variable(target)]

    def tests_around(self, node: ast.AST) -> Iterator[ast.expr]:
        return (each.test for each in self.lineage(node) if isinstance(each, Choice))

    def is_test(self, node: ast.AST) -> bool:
        """Whether it only chooses among values, as a condition or a key does."""
        parent = self.parents.get(node)
        chooses = (getattr(parent, "test", None), getattr(parent, "slice", None))
        return isinstance(node, ast.Compare) or node in (*chooses, *getattr(parent, "ifs", ()))

    def names_rocm(self, node: ast.AST) -> bool:
        return bool(_ROCM_NAME.fullmatch(self.name_of(node)) or _ROCM_WORD.search(text_of(node)))

    def tests_for_rocm(self, test: ast.expr) -> bool:
        """Whether it tells ROCm from CUDA. A version does not count: ROCm's may be a placeholder."""
        nodes = (each for each in self.inputs(test, is_ordering) if isinstance(each, ast.expr))
        starts = (self.span(each)[0] for each in nodes if self.names_rocm(each))
        return any(not _ACCEPTS_ROCM.search(self.between(max(at - 99, 0), at)) for at in starts)

    def is_combined_with_rocm(self, node: ast.AST) -> bool:
        """Whether it is under an `and` or `or` that also asks for ROCm."""
        operations = (each for each in self.lineage(node) if isinstance(each, ast.BoolOp))
        return any(self.names_rocm(part) for each in operations for part in ast.walk(each))


@lru_cache(maxsize=16)
def script_file(text: str) -> ScriptFile:
    return ScriptFile(text)


def is_ordering(node: ast.AST) -> bool:
    operators = ast.Lt | ast.LtE | ast.Gt | ast.GtE
    return isinstance(node, ast.Compare) and isinstance(node.ops[0], operators)


def is_fatal(statement: ast.AST) -> bool:
    match statement:
        case ast.Expr(value=ast.Call(func=function)):
            return last_name(function) in ("exit", "quit")
    return isinstance(statement, ast.Raise)


def is_wheel_command(file: ScriptFile, command: ast.ClassDef) -> bool:
    return any("bdist_wheel" in file.name_of(base) for base in command.bases)
