"""Follows a script as it would run with one vendor's torch, without running it.

A test that the vendor decides takes one branch, and any other takes both. A loop's body is read
once, and a function's only for its first few calls, so the cost is linear.
"""

from __future__ import annotations

from collections import ChainMap, Counter
from collections.abc import Collection, Sequence

import libcst as cst

from kernelwright.port.scripts import vendors
from kernelwright.port.scripts.expressions import Evaluator
from kernelwright.port.scripts.model import Decision, Outline, Trace
from kernelwright.port.scripts.syntax import Node, else_branch, is_fatal
from kernelwright.port.scripts.values import Value, copy_of, either, holding, known

Variables = ChainMap[str, Value]
_MOST_READINGS = 6


def follow(outline: Outline, *, on_rocm: bool, opened: Collection[Node] = ()) -> Trace:
    """`opened` are tests for CUDA to read as they will be once they accept ROCm."""
    walker = _Walker(outline, on_rocm, opened)
    walker.block(outline.tree.module.body)
    # What the file itself never calls, setuptools or an importer may.
    for function in walker.defined:
        if function.name.value not in outline.called:
            walker.enter(function, {})
    return walker.trace


class _Walker(Evaluator):
    def __init__(self, outline: Outline, on_rocm: bool, opened: Collection[Node]) -> None:
        super().__init__(outline, on_rocm, opened)
        self.defined: list[cst.FunctionDef] = []
        self.closures: dict[Node, list[Variables]] = {}
        self.readings: Counter[Node] = Counter()
        self.summaries: dict[Node, tuple[dict[str, Value], Value]] = {}
        self.returned: list[Value] = []

    def block(self, statements: Sequence[Node]) -> bool:
        """Whether the code after the statements can be reached."""
        return all(self.statement(statement) for statement in statements)

    def statement(self, node: Node) -> bool:
        self.trace.reached.add(node)
        match node:
            case cst.SimpleStatementLine():
                return self.block(node.body)
            case cst.If():
                return self.choice(node)
            case cst.For() | cst.While():
                self.loop(node)
            case cst.Try() | cst.TryStar():
                return self.attempt(node)
            case cst.With():
                for item in node.items:
                    self.value(item.item)
                    if item.asname:
                        self.assign(item.asname.name, Value())
                return self.block(node.body.body)
            case cst.Match():
                self.branches([[], *(case.body.body for case in node.cases)])
            case cst.FunctionDef():
                self.define(node)
            case cst.ClassDef():
                self.block(node.body.body)
            case cst.Import() | cst.ImportFrom():
                self.imports(node)
            case _:
                return self.action(node)
        return True

    def action(self, node: Node) -> bool:
        match node:
            case cst.Assign():
                value = self.value(node.value)
                for target in node.targets:
                    self.assign(target.target, value)
            case cst.AnnAssign() if node.value:
                self.assign(node.target, self.value(node.value))
            case cst.AugAssign():
                self.add_to(node.target, self.value(node.value))
            case cst.Expr():
                self.value(node.value)
            case cst.Assert():
                test = self.test(node.test)
                if test.probes and not test.leaning:
                    self.trace.decisions.append(Decision(test.probes, node))
            case cst.Return():
                self.returned.append(self.value(node.value) if node.value else known(None))
        return not (is_fatal(node) or isinstance(node, cst.Return | cst.Continue | cst.Break))

    def choice(self, node: cst.If) -> bool:
        test = self.decide(node)
        if test.truth is None:
            return self.branches([node.body.body, else_branch(node)])
        return self.block(node.body.body if test.truth else else_branch(node))

    def branches(self, blocks: Sequence[Sequence[Node]]) -> bool:
        """Read blocks of which one runs, and merge what they assign."""
        variables = self.scopes[0]
        outcomes = []
        for block in blocks:
            variables.maps.insert(0, {})
            goes_on = self.block(block)
            assigned = variables.maps.pop(0)
            if goes_on:
                outcomes.append(assigned)
        for name in {name for assigned in outcomes for name in assigned}:
            values = (assigned.get(name) or variables.get(name) for assigned in outcomes)
            variables[name] = either([value for value in values if value])
        return bool(outcomes)

    def loop(self, node: cst.For | cst.While) -> None:
        for name in self.outline.assigned_in_loop.get(node, ()):
            if earlier := self.scopes[0].get(name):
                self.scopes[0][name] = holding(earlier)
        if isinstance(node, cst.For):
            self.assign(node.target, holding(self.value(node.iter)))
        else:
            self.value(node.test)
        self.branches([node.body.body, node.orelse.body.body if node.orelse else []])

    def attempt(self, node: cst.Try | cst.TryStar) -> bool:
        body = [*node.body.body, *(node.orelse.body.body if node.orelse else ())]
        goes_on = self.branches([body, *(handler.body.body for handler in node.handlers)])
        return self.block(node.finalbody.body.body if node.finalbody else ()) and goes_on

    def imports(self, node: cst.Import | cst.ImportFrom) -> None:
        tree = self.outline.tree
        module = (
            f"{tree.text(node.module)}." if isinstance(node, cst.ImportFrom) and node.module else ""
        )
        for alias in () if isinstance(node.names, cst.ImportStar) else node.names:
            name = alias.evaluated_name
            if not alias.asname:
                name = name.partition(".")[0]
            value = vendors.imported(module + name, self.on_rocm)
            self.scopes[0][alias.evaluated_alias or name] = value

    def define(self, node: cst.FunctionDef) -> None:
        if node not in self.closures:
            self.defined.append(node)
        self.closures[node] = self.scopes
        self.scopes[0][node.name.value] = Value(node=node)

    def call_function(self, call: cst.Call, function: cst.FunctionDef, given: list[Value]) -> Value:
        self.trace.callers.setdefault(function, {})[call] = None
        names = [each.name.value for each in _parameters(function)]
        if isinstance(call.func, cst.Attribute) and names[:1] in (["self"], ["cls"]):
            names.pop(0)
        arguments = {}
        for index, (argument, value) in enumerate(zip(call.args, given, strict=True)):
            if argument.keyword:
                arguments[argument.keyword.value] = value
            elif not argument.star and index < len(names):
                arguments[names[index]] = value
        if not any(argument.star for argument in call.args):
            for each in _parameters(function):
                if each.default and each.name.value not in arguments:
                    arguments[each.name.value] = self.default(each.default)
        return self.enter(function, arguments)

    def default(self, node: cst.BaseExpression) -> Value:
        if node not in self.trace.values:
            self.trace.values[node] = Value()  # in case it calls the function itself
            self.value(node)
        return self.trace.values[node]

    def enter(self, function: cst.FunctionDef, arguments: dict[str, Value]) -> Value:
        self.readings[function] += 1
        if self.readings[function] <= _MOST_READINGS:
            unknown = {each.name.value: Value() for each in _parameters(function)}
            return self.body(function, unknown | arguments)
        # One last reading stands for all further calls, and takes in the arguments of each.
        if function not in self.summaries:
            parameters = {each.name.value: Value() for each in _parameters(function)}
            self.summaries[function] = parameters, Value()
            self.summaries[function] = parameters, self.body(function, parameters)
        parameters, result = self.summaries[function]
        for name in arguments.keys() & parameters.keys():
            parameters[name].parts.append(arguments[name])
        return copy_of(result)

    def body(self, function: cst.FunctionDef, parameters: dict[str, Value]) -> Value:
        outer = self.scopes, self.returned
        closure = self.closures.get(function, self.scopes[-1:])
        self.scopes, self.returned = [ChainMap(dict(parameters)), *closure], []
        for extra in (function.params.star_arg, function.params.star_kwarg):
            if isinstance(extra, cst.Param):
                self.scopes[0][extra.name.value] = Value()
        # A generator also reaches its end, so that is not taken to return None.
        if self.block(function.body.body):
            self.returned.append(Value())
        result = either(self.returned)
        self.scopes, self.returned = outer
        return result


def _parameters(function: cst.FunctionDef) -> list[cst.Param]:
    given = function.params
    return [*given.posonly_params, *given.params, *given.kwonly_params]
