"""Uniformity analysis: how a value varies across a block's threads, and so whether a branch diverges."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from math import gcd

from tree_sitter import Node

from kernelwright.port.code.call_graph import CallGraph
from kernelwright.port.code.control_flow import (
    LOOPS,
    arms_around,
    arms_without,
    condition_of,
    counter_of,
)
from kernelwright.port.code.file import File, Function, Variable
from kernelwright.port.code.program import Program
from kernelwright.port.code.syntax import (
    ancestors,
    arguments,
    captured,
    enclosing,
    is_within,
    kind,
    part,
    text,
    without_brackets,
)
from kernelwright.port.code.values import cast_parts, expression
from kernelwright.port.code.writes import replaces_it_before, writes_reaching
from kernelwright.port.lanes.calls import operation_of

# The most threads that a block can have.
BLOCK = 1024
_MAX_DEPTH = 40
_MAX_CALLS = 20
_WARP_SIZE = re.compile(r"\b(warpSize|warp32_size)\b")
_WHOLE_WARPS = re.compile(r"blockDim\.\w|warp32_size_for\(.*\)|.*(\.|->)warpSize|.*warp_size\(\)")
_THREAD_IDX_X = re.compile(r"threadIdx\s*\.\s*x|hipThreadIdx_x")
_THREAD_INDEX_NAME = re.compile(r"(?i)_?(lane|thread)(_?idx?)?_?|_?tidx?_?")
_RETURNS_THREAD_INDEX = re.compile(r"thread_rank|(warp32_)?LaneId|__lane_id")
_WARP_UNIFORM = re.compile(r"ballot|any|all|uni|match_all|reduce_\w+|activemask")


@dataclass(frozen=True)
class Uniformity:
    # The value is the same in each aligned group of this many threads, a power of two.
    span: int
    # Whether it also rises by one from group to group, as a thread index or a warp index does.
    is_index: bool = False


UNIFORM, DIVERGENT, THREAD_INDEX = Uniformity(BLOCK), Uniformity(1), Uniformity(1, is_index=True)


@dataclass(eq=False)
class UniformityAnalysis:
    """A value diverges only if it can be traced to the thread index, or to an atomic's result.

    `threadIdx.x` is assumed to count through a warp, as it does if `blockDim.x` is a multiple of 32.
    """

    program: Program
    graph: CallGraph
    _cache: dict[tuple[File, Node], Uniformity] = field(default_factory=dict)
    _depth: int = 0

    def span(self, file: File, node: Node | None) -> int:
        return self.of(file, node).span

    def of(self, file: File, node: Node | None) -> Uniformity:
        if node is None or self._depth > _MAX_DEPTH:
            return UNIFORM
        if (key := (file, node)) not in self._cache:
            # A value that depends on itself is not divergent for that reason.
            self._cache[key] = UNIFORM
            self._depth += 1
            self._cache[key] = self._find(file, without_brackets(node))
            self._depth -= 1
        return self._cache[key]

    def _joined(self, file: File, nodes: Iterable[Node | None]) -> Uniformity:
        return Uniformity(min((self.span(file, node) for node in nodes), default=BLOCK))

    def _find(self, file: File, node: Node) -> Uniformity:
        if cast := cast_parts(node):
            return self.of(file, cast[1])
        if _THREAD_IDX_X.fullmatch(text(node)):
            return THREAD_INDEX
        if node.type == "field_expression" and text(part(node, "argument")) == "threadIdx":
            return Uniformity(32, is_index=True) if self._rows_are_warps(file, node) else DIVERGENT
        if node.type == "identifier":
            return self._of_name(file, node)
        if node.type == "binary_expression":
            return self._of_binary(file, node)
        if node.type == "call_expression":
            return self._of_call(file, node)
        return (
            UNIFORM if node.type == "sizeof_expression" else self._joined(file, node.named_children)
        )

    def _rows_are_warps(self, file: File, node: Node) -> bool:
        """Whether `blockDim.x` is a multiple of the warp size in every launch of this kernel."""
        name = file.function_at(node).name
        verdicts = [
            self._is_whole_warps(user, _block_dim_x(user, launch))
            for user in self.program.files_with.get(name, ())
            for launch in user.launches
            if name in re.findall(r"\w+", text(part(launch.parent, "function")))
        ]
        return bool(verdicts) and all(verdicts)

    def _constant(self, file: File, node: Node | None) -> int | None:
        if node and _WARP_SIZE.search(text(node)):
            node = expression(_WARP_SIZE.sub("32", text(node)))
        return self.program.value(file, node)

    def _of_binary(self, file: File, node: Node) -> Uniformity:
        symbol, left, right = kind(part(node, "operator")), part(node, "left"), part(node, "right")
        first, second = self.of(file, left), self.of(file, right)
        if symbol == "+":
            for number, offset in ((first, right), (second, left)):
                if number.is_index and self._is_whole_warps(file, offset):
                    return number
        constant = self._constant(file, right)
        if first.is_index and constant is not None:
            return _with_constant(first.span, symbol, constant)
        return Uniformity(min(first.span, second.span))

    def _is_whole_warps(self, file: File, offset: Node | None) -> bool:
        if offset is None:
            return False
        offset = without_brackets(offset)
        if kind(part(offset, "operator")) in ("*", "+"):
            terms = (self._is_whole_warps(file, each) for each in offset.named_children)
            return any(terms) if kind(part(offset, "operator")) == "*" else all(terms)
        constant = self._constant(file, offset)
        variable = self.program.variable(file, offset) if offset.type == "identifier" else None
        named = text(variable.value if variable and variable.value else offset)
        return constant % 32 == 0 if constant is not None else bool(_WHOLE_WARPS.fullmatch(named))

    def _of_call(self, file: File, call: Node) -> Uniformity:
        given, callee = arguments(call), part(call, "function")
        name = "".join(re.findall(r"\w+", text(callee).partition("<")[0])[-1:])
        operation = operation_of(call)
        if _RETURNS_THREAD_INDEX.fullmatch(name):
            return THREAD_INDEX
        if name == "meta_group_rank":
            return Uniformity(32, is_index=True)
        if _WARP_UNIFORM.fullmatch(operation or name):
            return Uniformity(32)
        if operation == "shfl" or name == "shfl":
            value, *rest = given[text(callee).endswith("_sync") :] or [call]
            width = self._constant(file, rest[1]) if rest[1:] else 32
            among_readers = min(gcd(width or 1, 32), self._joined(file, rest[:1]).span)
            return Uniformity(max(among_readers, self.span(file, value)))
        if name.startswith(("atomic", "clock", "curand")):
            return DIVERGENT
        if name.startswith("__syncthreads"):
            return UNIFORM
        results = list(self._returned(file, name))
        return _least_uniform(results) if results else self._joined(file, [*given, callee])

    def _returned(self, user: File, name: str) -> Iterator[Uniformity]:
        for file, function in self.graph.definitions(user, name)[:_MAX_CALLS]:
            for value in (
                captured(function.node, "(return_statement (_) @it)") if function.node else ()
            ):
                yield self.of(file, value)
                yield from (
                    Uniformity(self.span(file, arm.condition)) for arm in arms_around(value)
                )

    def _of_name(self, file: File, name: Node) -> Uniformity:
        variable = self.program.variable(file, name)
        if variable is None or text(name) in self.program.macros:
            meaning = self.program.meaning(file, name)
            return self.of(*meaning) if meaning else UNIFORM
        function = file.function_at(variable.name)
        if function is file.outside:
            is_field = variable.declaration.type == "field_declaration"
            return DIVERGENT if is_field and _THREAD_INDEX_NAME.fullmatch(text(name)) else UNIFORM
        if "__shared__" in text(variable.declaration):
            return UNIFORM
        return self._of_local(file, function, variable, name)

    def _of_local(
        self, file: File, function: Function, variable: Variable, use: Node
    ) -> Uniformity:
        writes = list(writes_reaching(file, function, variable, use))
        if writes and self._is_butterfly(file, writes[-1], use):
            return Uniformity(32)
        found = [self._of_write(file, write, use) for write in writes]
        if not any(replaces_it_before(write, use) for write in writes):
            if variable.declaration.type.endswith("parameter_declaration"):
                found += self._of_parameter(file, function, variable.declaration)
            elif variable.value:
                found.append(self.of(file, variable.value))
            elif not found:
                # A function must have set it, through a reference.
                uses = file.nodes(text(use), variable.name.end_byte, use.start_byte)
                found += (self._of_other_arguments(file, each) for each in uses)
        return _least_uniform(found)

    def _is_butterfly(self, file: File, write: Node, use: Node) -> bool:
        """Whether the write is an earlier xor reduction, which leaves one value in all lanes."""
        loop = enclosing(write, "for_statement")
        if loop is None or is_within(use, loop) or arms_without(write, use):
            return False
        counter, first = counter_of(loop)
        shuffles = (
            c for c in captured(write, "(call_expression) @it") if operation_of(c) == "shfl_xor"
        )
        wanted = [text(use), counter]
        is_whole = self._constant(file, first) == 16
        runs_to_1 = re.fullmatch(r"\w+\s*(>\s*0|>=\s*1|!=\s*0)?", text(condition_of(loop)))
        operands = ([text(each) for each in arguments(call)[1:3]] for call in shuffles)
        return is_whole and bool(runs_to_1) and wanted in operands

    def _of_other_arguments(self, file: File, argument: Node) -> Uniformity:
        """The uniformity of a call's other arguments, from which it may compute this output argument."""
        listed = argument.parent
        others = listed.named_children if listed and listed.type == "argument_list" else []
        return self._joined(file, (each for each in others if each != argument))

    def _of_write(self, file: File, write: Node, use: Node) -> Uniformity:
        if write.type == "pointer_expression":
            return self._of_other_arguments(file, write)
        loops = (e for e in ancestors(write) if e.type in LOOPS and not is_within(use, e))
        conditions = [
            *(arm.condition for arm in arms_without(write, use)),
            *map(condition_of, loops),
        ]
        if replaces_it_before(write, use):
            return self.of(file, part(write, "right"))
        return self._joined(file, [part(write, "right"), *conditions])

    def _of_parameter(
        self, file: File, function: Function, parameter: Node
    ) -> Iterator[Uniformity]:
        listed = parameter.parent
        if listed and listed.type == "parameter_list":
            index = listed.named_children.index(parameter)
            for call in self.graph.calls_of(file, function)[:_MAX_CALLS]:
                yield from (self.of(call.file, e) for e in arguments(call.node)[index : index + 1])


def _least_uniform(found: Sequence[Uniformity]) -> Uniformity:
    return found[0] if len(set(found)) == 1 else Uniformity(min([BLOCK, *(e.span for e in found)]))


def _with_constant(span: int, symbol: str, constant: int) -> Uniformity:
    """The uniformity of `index <symbol> constant`, for an index that rises every `span` threads."""
    if symbol in ("<", ">=", ">", "<="):
        return Uniformity(gcd(span * (constant + (symbol in (">", "<="))), BLOCK))
    if symbol in ("/", ">>"):
        divisor = constant if symbol == "/" else 1 << min(abs(constant), 16)
        return Uniformity(gcd(span * divisor, BLOCK), is_index=divisor & (divisor - 1) == 0)
    if symbol in ("%", "&"):
        modulus = constant + (symbol == "&")
        if modulus & (modulus - 1) == 0:
            return Uniformity(span, is_index=True)
    return Uniformity(gcd(span * constant, BLOCK) if symbol == "&" else span)


def _block_dim_x(file: File, launch: Node) -> Node | None:
    """The `blockDim.x` of a launch."""
    block = next(iter(launch.named_children[1:]), None)
    if block and block.type == "identifier" and (variable := file.variable(block)):
        block = variable.value
    listed = part(block, "arguments") or block
    is_list = kind(listed) in ("argument_list", "initializer_list")
    return next(iter(listed.named_children), None) if listed and is_list else None
