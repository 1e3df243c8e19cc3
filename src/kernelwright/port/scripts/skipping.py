"""Decides which statements serve only CUDA, so that ROCm can skip them.

Rules share the result, since adjacent statements go under one `if` whatever is wrong with each.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby

import libcst as cst

from kernelwright.port.scripts import edits
from kernelwright.port.scripts.downloads import cuda_downloads
from kernelwright.port.scripts.edits import Edits
from kernelwright.port.scripts.model import Script
from kernelwright.port.scripts.options import droppable
from kernelwright.port.scripts.syntax import (
    Node,
    bound_names,
    else_branch,
    is_fatal,
    last_name,
    only_action,
)

_MESSAGES = ("print", "warn", "warning", "info", "debug")
_ASKS_A_PROGRAM = re.compile(r"--version|-V\b|--list-gpu|nvidia-smi")
_TOOLKIT_FOLDER = re.compile(r"(?i)[^=]*cuda[^=]*[\"'/](include|lib|lib64)/?[\"']\)*")
# A value with more uses is left to a person, which also keeps the cost linear.
_MOST_FOLLOWERS = 100
# A variable: the function that it is local to, and its name.
_Variable = tuple[Node | None, str]


def plan_for(script: Script) -> Plan:
    plan = script.cache.get(Plan)
    if not isinstance(plan, Plan):
        plan = script.cache[Plan] = Plan(script)
    return plan


class Plan:
    def __init__(self, script: Script) -> None:
        self.script = script
        self.tree = script.tree
        self._followers: dict[_Variable, frozenset[Node] | None] = {}
        self._queries: dict[Node, bool] = {}
        self._skipped_with: dict[Node, frozenset[Node] | None] = {}

    def skip(self, statement: Node) -> Edits:
        """The edit for the run of CUDA-only statements that this one is in, if any."""
        return self._edits.get(statement, ())

    def skip_failure(self, node: Node) -> Edits:
        """The edits that keep ROCm from a failing expression, and from all that uses its result."""
        if item := self._folder_item(node):
            items, element = item
            index = items.elements.index(element)
            return edits.skip_items(self.script, items, index, index)
        each = [self.skip(one) for one in self._with_followers(self.tree.statement(node)) or ()]
        return tuple(sorted({edit for one in each for edit in one})) if all(each) else ()

    @cached_property
    def failures(self) -> dict[Node, str]:
        """What fails only on ROCm. A failure in a small function is placed where that is called."""
        rocm, cuda = self.script.rocm, self.script.cuda
        pending = [
            (node, what) for node, what in rocm.failures.items() if node not in cuda.failures
        ]
        # A command that downloads a wheel has a rule of its own.
        downloads = set(cuda_downloads(self.script))
        placed: dict[Node, str] = {}
        seen: set[Node] = set()
        for node, what in pending:
            function = self.tree.enclosing(node, cst.FunctionDef)
            place = node if self._folder_item(node) else self.tree.statement(node)
            if place in seen or function in seen or function in downloads or self._is_caught(node):
                continue
            seen.add(place)
            if function and self._is_for_callers(function, node):
                seen.add(function)
                pending += ((call, what) for call in rocm.callers[function])
            else:
                placed[node] = what
        return placed

    def _is_for_callers(self, function: cst.FunctionDef, failure: Node) -> bool:
        """Whether ROCm had better skip the calls of a function than the part of it that fails."""
        if function not in self.script.rocm.callers or not self._is_query(function):
            return False
        if function not in self._gives_a_result:
            return True
        return not (
            self._folder_item(failure) or self._with_followers(self.tree.statement(failure))
        )

    @cached_property
    def _gives_a_result(self) -> set[Node | None]:
        returns = (each for each in self.tree.every(cst.Return) if each.value)
        return {self.tree.enclosing(each, cst.FunctionDef) for each in returns}

    def _is_caught(self, node: Node) -> bool:
        for inner in self.tree.lineage(node):
            outer = self.tree.parent(inner)
            if isinstance(outer, cst.Try) and inner is outer.body:
                if any(not is_fatal(handler.body.body[-1]) for handler in outer.handlers):
                    return True
            elif isinstance(inner, cst.FunctionDef):
                break
        return False

    def _folder_item(self, node: Node) -> tuple[edits.Items, cst.Element] | None:
        """A list's item that is the toolkit's own folder. torch adds ROCm's by itself."""
        element = self.tree.enclosing(node, cst.Element)
        if element and self._is_toolkit_folder(element.value):
            return edits.position(self.script, element.value)
        return None

    def _is_toolkit_folder(self, node: Node) -> bool:
        start, end = self.tree.span(node)
        return end - start < 200 and bool(_TOOLKIT_FOLDER.fullmatch(self.tree.text(node)))

    @cached_property
    def _edits(self) -> dict[Node, Edits]:
        skipped = set(self._flag_statements)
        for node in self.failures:
            if not self._folder_item(node):
                skipped |= self._with_followers(self.tree.statement(node)) or set()
        result: dict[Node, Edits] = {}
        for block in {self.tree.parent(statement) for statement in skipped}:
            if not isinstance(block, cst.Module | cst.IndentedBlock):
                continue
            if skipped.isdisjoint(self.tree.lineage(block)):
                for is_skipped, group in groupby(block.body, skipped.__contains__):
                    if is_skipped:
                        run = list(group)
                        result |= dict.fromkeys(run, edits.skip_statements(self.script, run))
        for statement in skipped - result.keys():
            outer = (result[each] for each in self.tree.lineage(statement) if each in result)
            result[statement] = next(outer, ())
        return result

    @cached_property
    def _flag_statements(self) -> set[Node]:
        """Statements that only append nvcc's options. An option's value may be in the next one."""
        found: set[Node] = set()
        flags = set(self.script.strings("extra_compile_args", "extra_cuda_cflags", key="nvcc"))
        for block in {self.tree.parent(self.tree.statement(flag)) for flag in flags}:
            statements = block.body if isinstance(block, cst.Module | cst.IndentedBlock) else ()
            for target, group in groupby(statements, self._appends_to):
                if target:
                    found.update(_only_droppable(list(group)))
        return found

    def _appends_to(self, statement: Node) -> str:
        added = edits.appended(statement)
        return self.tree.text(added[0]) if added else ""

    def _with_followers(self, statement: Node) -> frozenset[Node] | None:
        """The statement and all that read what it sets. None if ROCm may need one of them."""
        if statement not in self._skipped_with:
            self._skipped_with[statement] = None  # until it is known, in case of a cycle
            self._skipped_with[statement] = self._find_followers(statement)
        return self._skipped_with[statement]

    def _find_followers(self, statement: Node) -> frozenset[Node] | None:
        if isinstance(self.tree.parent(statement), cst.If):
            return None  # an `elif` cannot be skipped alone
        if self._is_inert(statement):
            return frozenset([statement])
        action = only_action(statement)
        if not isinstance(action, cst.Assign):
            return None
        names = bound_names(action.targets[0].target)
        if names is None or len(action.targets) > 1 or not self._only_asks(statement):
            return None
        found = {statement}
        for name in names:
            followers = self._readers_of(self._variable(statement, name))
            if followers is None:
                return None
            found |= followers
        return frozenset(found)

    def _readers_of(self, variable: _Variable) -> frozenset[Node] | None:
        if variable not in self._followers:
            each = [self._with_followers(reader) for reader in self._reads.get(variable, ())]
            # Another module may import a module's variable, but none imports a setup.py.
            is_private = variable[0] or variable[1].startswith("_") or "setup" in self.script.name
            is_safe = None not in each and (each or is_private)
            found = frozenset(one for group in each for one in group or ())
            is_small = len(found) <= _MOST_FOLLOWERS
            self._followers[variable] = found if is_safe and is_small else None
        return self._followers[variable]

    def _variable(self, node: Node, name: str) -> _Variable:
        for outer in self.tree.lineage(node):
            if (outer, name) in self._locals:
                return outer, name
        return None, name

    @cached_property
    def _locals(self) -> set[_Variable]:
        return {
            (self.tree.enclosing(target, cst.FunctionDef), name)
            for target in self.tree.every(cst.AssignTarget)
            for name in bound_names(target.target) or ()
            if name not in self.script.outline.declared_global
        }

    @cached_property
    def _reads(self) -> dict[_Variable, set[Node]]:
        reads = defaultdict(set)
        for node in self.tree.every(cst.Name):
            statement = self.tree.statement(node)
            if statement in self.script.rocm.reached and self._is_read(node):
                reads[self._variable(node, node.value)].add(statement)
        return reads

    def _is_read(self, node: cst.Name) -> bool:
        parent = self.tree.parent(node)
        if node in (getattr(parent, "attr", None), getattr(parent, "keyword", None)):
            return False
        target = self.tree.enclosing(node, cst.AssignTarget)
        return not (target and bound_names(target.target))

    def _is_inert(self, statement: Node) -> bool:
        """Whether all that it does is check, print, or add options that ROCm does without."""
        if isinstance(statement, cst.If):
            return all(map(self._is_inert, (*statement.body.body, *else_branch(statement))))
        if statement in self._flag_statements or is_fatal(statement):
            return True
        if added := edits.appended(statement):
            return all(droppable(added[1])) or all(map(self._is_toolkit_folder, added[1]))
        action = only_action(statement)
        if isinstance(action, cst.Assign):
            return all("TORCH_CUDA_ARCH_LIST" in self.tree.text(e.target) for e in action.targets)
        if isinstance(action, cst.Call):
            name = last_name(action)
            is_check = name in self.script.outline.functions or action in self.script.rocm.failures
            return name in _MESSAGES or (is_check and self._only_asks(statement))
        return isinstance(action, cst.Assert | cst.Pass | cst.BaseString)

    def _only_asks(self, statement: Node) -> bool:
        """False if the statement may build something, such as by compiling with nvcc."""
        if statement in self.script.outline.holds_gpu_mark:
            return False
        for call in self._calls.get(statement, ()):
            name = last_name(call)
            if function := self.script.outline.functions.get(name):
                if not self._is_query(function):
                    return False
            elif name in ("check_output", "check_call", "run", "call", "Popen", "popen", "system"):
                if not _ASKS_A_PROGRAM.search(self.tree.text(call)):
                    return False
            elif name in ("setup", "load", "load_inline"):
                return False
        return True

    @cached_property
    def _calls(self) -> dict[Node, list[cst.Call]]:
        calls = defaultdict(list)
        for call in self.tree.every(cst.Call):
            calls[self.tree.statement(call)].append(call)
        return calls

    def _is_query(self, function: cst.FunctionDef) -> bool:
        """Whether it only computes, checks and prints."""
        if function not in self._queries:
            self._queries[function] = False  # until it is known, in case it calls itself
            self._queries[function] = all(map(self._has_no_effect, function.body.body))
        return self._queries[function]

    def _has_no_effect(self, statement: Node) -> bool:
        if isinstance(statement, cst.If):
            return all(map(self._has_no_effect, (*statement.body.body, *else_branch(statement))))
        if isinstance(statement, cst.With | cst.For):
            return all(map(self._has_no_effect, statement.body.body))
        action = only_action(statement)
        if isinstance(action, cst.Assign) and not bound_names(action.targets[0].target):
            return False
        if isinstance(action, cst.Assign | cst.Return | cst.Import | cst.ImportFrom):
            return self._only_asks(statement)
        return self._is_inert(statement)


def _only_droppable(statements: Sequence[Node]) -> Iterator[Node]:
    """Of statements that append to one list, those that ROCm can skip."""
    groups = [added[1] for added in map(edits.appended, statements) if added]
    marks = droppable([item for group in groups for item in group])
    start = 0
    for statement, group in zip(statements, groups, strict=True):
        if group and all(marks[start : start + len(group)]):
            yield statement
        start += len(group)
