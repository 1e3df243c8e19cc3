"""Which functions and macros call which, within what one kernel runs."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from tree_sitter import Node

from kernelwright.port.code.file import File, Function
from kernelwright.port.code.program import Program
from kernelwright.port.code.syntax import call_of, enclosing, owner_before, part, text

_CLASSES = ("struct_specifier", "class_specifier")
_OPENS_ARGUMENTS = re.compile(rb"\s*[(<]")


@dataclass(frozen=True)
class Call:
    file: File
    name: Node

    @property
    def caller(self) -> Function:
        return self.file.function_at(self.name)

    @property
    def node(self) -> Node | None:
        return call_of(self.name)


@dataclass(eq=False)
class CallGraph:
    """It goes by names, so a call counts for each overload that its file can see."""

    program: Program
    _calls: dict[tuple[File, str], list[Call]] = field(default_factory=dict)

    def calls_of(self, owner: File, function: Function) -> list[Call]:
        """A launch is no call. A functor's calls are the places that name its class."""
        if function is owner.outside or "__global__" in function.head:
            return []
        is_functor = function.name == "operator"
        holder = enclosing(function.node, *_CLASSES) if function.node and is_functor else None
        name = text(part(holder, "name")) if is_functor else function.name
        if (owner, name) not in self._calls:
            needs_arguments = function.node is not None and not is_functor
            self._calls[owner, name] = list(self._find(owner, name, needs_arguments))
        return self._calls[owner, name]

    def definitions(self, user: File, name: str) -> list[tuple[File, Function]]:
        return [each for each in self.program.functions.get(name, ()) if each[0] in user.companions]

    def calls_above(self, starts: Iterable[tuple[File, Function]]) -> list[Call]:
        """The calls of these functions, and of all that call them."""
        return list(dict.fromkeys(call for call, _ in self._walk(list(starts))))

    def above(self, starts: Iterable[tuple[File, Function]]) -> dict[Function, Function]:
        """These functions and all that call them, each with one of these that it reaches."""
        pending = list(starts)
        reached = {function: function for _, function in pending}
        for call, callee in self._walk(pending):
            reached.setdefault(call.caller, reached[callee])
        return reached

    def _walk(self, pending: list[tuple[File, Function]]) -> Iterator[tuple[Call, Function]]:
        seen, followed = {function for _, function in pending}, set()
        for owner, function in pending:
            calls = self.calls_of(owner, function)
            # Overloads share one list.
            if calls and id(calls) not in followed:
                followed.add(id(calls))
                for call in calls:
                    yield call, function
                    if call.caller not in seen:
                        seen.add(call.caller)
                        pending.append((call.file, call.caller))

    def _find(self, owner: File, name: str, needs_arguments: bool) -> Iterator[Call]:
        # Types are not known, so nor is the class of a method whose name several have.
        is_ambiguous = len(self.program.functions.get(name, ())) > 1
        for file in self.program.files_with.get(name, ()):
            for node in file.nodes(name) if owner in file.companions else ():
                if is_ambiguous and owner_before(file.with_macros, node.start_byte) == ".":
                    continue
                caller = file.function_at(node)
                in_head = node.start_byte < caller.start + len(caller.head.encode())
                is_called = _OPENS_ARGUMENTS.match(file.with_macros, node.end_byte)
                if (
                    caller is not file.outside
                    and not in_head
                    and (is_called or not needs_arguments)
                ):
                    yield Call(file, node)
