"""Works out what it can of a script's expressions, and notes those that fail."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections import ChainMap
from collections.abc import Collection
from dataclasses import replace
from itertools import islice

import libcst as cst

from kernelwright.port.scripts import vendors
from kernelwright.port.scripts.model import Decision, Outline, Trace
from kernelwright.port.scripts.syntax import Node, last_name, leading_string, string_of
from kernelwright.port.scripts.values import UNKNOWN, Value, boolean, either, holding, known

_CONSTANTS = {"True": True, "False": False, "None": None}
_BUILD_OPTIONS = (
    *("extra_compile_args", "extra_cuda_cflags", "extra_cflags"),
    *("libraries", "extra_link_args", "extra_ldflags"),
)
_REJECTS_NONE = re.compile(
    r"os\.path\.\w+|os\.listdir|pathlib\.\w*Path|.*[vV]ersion\.parse|.*\.parse_version|.*Version"
    r"|int|float|len"
)
_RUNS_A_PROGRAM = re.compile(r"subprocess\.\w+|os\.popen")
_NVIDIA_PROGRAM = re.compile(r"(?:\S*/)?(nvcc|nvidia-smi)(\s|$)")
_COPIES = ("list", "tuple", "sorted", "set", "copy", "deepcopy", "split", "strip", "format")


class Evaluator(ABC):
    def __init__(self, outline: Outline, on_rocm: bool, opened: Collection[Node]) -> None:
        self.outline = outline
        self.on_rocm = on_rocm
        self.opened = opened
        self.trace = Trace()
        # The innermost comes first. Each has a layer for every branch that is being read.
        self.scopes: list[ChainMap[str, Value]] = [ChainMap()]
        # Objects are not told apart, so `a.flags` and `b.flags` are one variable.
        self.attributes: dict[str, Value] = {}

    @abstractmethod
    def call_function(self, call: cst.Call, function: cst.FunctionDef, given: list[Value]) -> Value:
        """The result of one of the script's own functions."""

    def value(self, node: cst.BaseExpression) -> Value:
        self.trace.reached.add(node)
        value = self._evaluate(node)
        if name := last_name(node):
            value = vendors.guessed(value, name, self.on_rocm, self.outline.knows_rocm)
        self.trace.values[node] = value
        return value

    def test(self, node: cst.BaseExpression) -> Value:
        """The value of an expression whose truth is asked."""
        value = self.value(node)
        return self._probe(node, False) if value.lacks else value

    def decide(self, node: cst.If | cst.IfExp) -> Value:
        """The value of the test that chooses a branch."""
        test = self.test(node.test)
        if not test.probes:
            return test
        self.trace.decisions.append(Decision(test.probes, node, test.leaning))
        # In `CUDA_HOME or FORCE_CUDA`, the variable is not for a ROCm that the script knows of.
        return replace(test, truth=False) if self.outline.knows_rocm and not test.leaning else test

    def assign(self, target: cst.BaseExpression, value: Value) -> None:
        match target:
            case cst.Name():
                self.scopes[0][target.value] = value
            case cst.Tuple() | cst.List():
                for index, element in enumerate(target.elements):
                    self.assign(element.value, Value(parts=[value], read_at=index))
            case cst.Subscript(value=cst.Name() as name) if key := self._key(target):
                others = Value(parts=[self.value(name)], without=key)
                self.scopes[0][name.value] = holding(others, Value(parts=[value], under=key))
            case _:
                self.add_to(target, value)

    def add_to(self, target: cst.BaseExpression, value: Value) -> None:
        if isinstance(target, cst.Subscript):
            if key := self._key(target):
                self.add_to(target.value, Value(parts=[value], under=key))
            return
        earlier = self.value(target)
        if isinstance(target, cst.Name) and earlier.constant is not UNKNOWN:
            self.scopes[0][target.value] = holding(earlier, value)
        else:
            earlier.parts.append(value)

    def _evaluate(self, node: cst.BaseExpression) -> Value:
        match node:
            case cst.Name():
                return self._variable(node)
            case cst.SimpleString():
                return Value(bool(node.raw_value), node.raw_value, node=node)
            case cst.FormattedString() | cst.ConcatenatedString():
                self._fields(node)
                return Value(node=node)
            case cst.Attribute():
                return self._attribute(node, self._operand(node.value))
            case cst.Subscript():
                whole, key = self._operand(node.value), self._key(node)
                return Value(parts=[whole], read_at=key) if key else Value()
            case cst.List() | cst.Set():
                return holding(*(self.value(each.value) for each in node.elements))
            case cst.Tuple():
                items = enumerate(self.value(each.value) for each in node.elements)
                return holding(*(Value(parts=[item], under=index) for index, item in items))
            case cst.Dict():
                return holding(*map(self._entry, node.elements))
            case cst.ListComp() | cst.GeneratorExp() | cst.SetComp():
                return self._comprehension(node)
            case cst.BinaryOperation():
                return self._operation(node)
            case cst.UnaryOperation(operator=cst.Not()):
                inner = self.test(node.expression)
                result = boolean(None if inner.truth is None else not inner.truth)
                return replace(result, probes=inner.probes, leaning=not inner.leaning)
            case cst.BooleanOperation():
                return self._and_or(node)
            case cst.Comparison():
                return self._comparison(node)
            case cst.IfExp():
                return self._conditional(node)
            case cst.NamedExpr():
                value = self.value(node.value)
                self.assign(node.target, value)
                return value
            case cst.Call():
                return self._call(node)
        return Value()

    def _variable(self, node: cst.Name) -> Value:
        name = node.value
        if name in _CONSTANTS:
            return known(_CONSTANTS[name])
        value = next((scope[name] for scope in self.scopes if name in scope), None)
        if name in self.outline.declared_global:
            return holding(value) if value else Value()
        if value is None and name in self.outline.assigned:
            self.trace.failures[node] = f"reads {name}, which is set only for CUDA"
        return value or vendors.imported(name, self.on_rocm)

    def _fields(self, node: cst.BaseExpression) -> None:
        if isinstance(node, cst.ConcatenatedString):
            self._fields(node.left)
            self._fields(node.right)
        for part in node.parts if isinstance(node, cst.FormattedString) else ():
            if isinstance(part, cst.FormattedStringExpression):
                self.value(part.expression)

    def _operand(self, node: cst.BaseExpression) -> Value:
        value = self.value(node)
        self._reject_none(node, value)
        return value

    def _reject_none(self, node: Node, value: Value) -> None:
        if value.constant is None:
            what = value.lacks or last_name(node) or "a value"
            self.trace.failures[node] = f"uses {what}, which is None with a ROCm torch"

    def _attribute(self, node: cst.Attribute, owner: Value) -> Value:
        if owner.name:
            return vendors.imported(f"{owner.name}.{node.attr.value}", self.on_rocm)
        return self.attributes.setdefault(node.attr.value, Value())

    def _key(self, node: cst.Subscript) -> str:
        index = node.slice[0].slice
        key = self.value(index.value).constant if isinstance(index, cst.Index) else None
        return key if isinstance(key, str) else ""

    def _entry(self, node: cst.BaseDictElement) -> Value:
        if isinstance(node, cst.DictElement):
            return Value(parts=[self.value(node.value)], under=str(self.value(node.key).constant))
        return self.value(node.value)

    def _comprehension(self, node: cst.ListComp | cst.GeneratorExp | cst.SetComp) -> Value:
        self.scopes = [ChainMap(), *self.scopes]
        clause: cst.CompFor | None = node.for_in
        is_reached = True
        while clause and is_reached:
            items = self.value(clause.iter)
            # A filter may be what keeps nvcc's options from hipcc.
            self.assign(clause.target, Value() if clause.ifs else holding(items))
            is_reached = all(self.test(each.test).truth is not False for each in clause.ifs)
            clause = clause.inner_for_in
        result = holding(self.value(node.elt)) if is_reached else Value()
        self.scopes = self.scopes[1:]
        return result

    def _operation(self, node: cst.BinaryOperation) -> Value:
        left = self._operand(node.left)
        is_sum = isinstance(node.operator, cst.Add)
        right = self._operand(node.right) if is_sum else self.value(node.right)
        is_merge = is_sum or isinstance(node.operator, cst.BitOr)
        return holding(left, right) if is_merge and not leading_string(node) else holding(left)

    def _and_or(self, node: cst.BooleanOperation) -> Value:
        decisive = isinstance(node.operator, cst.Or)
        left = self.test(node.left)
        if left.truth is decisive:
            return left
        right = self.test(node.right)
        if right.truth is decisive and left.truth is not None:
            return right
        both = either([left, right])
        if right.truth is decisive:
            return replace(both, truth=decisive, probes=right.probes, leaning=right.leaning)
        if left.truth is None:
            return both
        return replace(right, probes=both.probes, leaning=both.leaning) if left.probes else right

    def _conditional(self, node: cst.IfExp) -> Value:
        test = self.decide(node)
        if test.truth is None:
            result = either([self.value(node.body), self.value(node.orelse)])
        else:
            result = self.value(node.body if test.truth else node.orelse)
        if test.probes and (last_name(node.body), last_name(node.orelse)) == ("True", "False"):
            return replace(result, probes=test.probes, leaning=test.leaning)
        return result

    def _probe(self, node: Node, truth: bool) -> Value:
        """The result on ROCm of a test for CUDA."""
        if node in self.opened:
            return known(not truth)
        return Value(truth, truth, probes=(node,), leaning=truth)

    def _comparison(self, node: cst.Comparison) -> Value:
        left = self.value(node.left)
        right, *more = (self.value(each.comparator) for each in node.comparisons)
        operator, other = node.comparisons[0].operator, node.comparisons[0].comparator
        is_negated = isinstance(operator, cst.IsNot | cst.NotEqual | cst.NotIn)
        truth = None
        if isinstance(operator, cst.In | cst.NotIn):
            self._reject_none(other, right)
            is_version = right.name == "torch.__version__"
            if is_version and left.constant in ("cu", "+cu", "cuda"):
                return self._probe(node, is_negated) if self.on_rocm else known(not is_negated)
            truth = self._contains(right, left, other)
        elif isinstance(operator, cst.Is | cst.IsNot | cst.Equal | cst.NotEqual):
            if left.lacks and right.constant is None:
                return self._probe(node, not is_negated)
            truth = self._equals(left, right)
        else:
            self._reject_none(node.left, left)
            self._reject_none(other, right)
            texts = self.outline.tree.text(node.left), self.outline.tree.text(other)
            if order := vendors.compare_releases(*texts, self.outline.torch):
                truth = (order < 0) == isinstance(operator, cst.LessThan | cst.LessThanEqual)
        return boolean(None if truth is None or more else truth != is_negated)

    def _equals(self, left: Value, right: Value) -> bool | None:
        if left.constant is not UNKNOWN and right.constant is not UNKNOWN:
            return left.constant == right.constant
        if right.constant is None:
            return False if left.truth else None
        if left.name == "torch.__version__" and str(right.constant).isalpha():
            return False
        if right.constant in ("1", "TRUE", "true", "ON", True):
            return left.truth if left.constant is UNKNOWN else None
        return self._is_vendor(right.constant)

    def _contains(self, whole: Value, item: Value, written: Node) -> bool | None:
        if not isinstance(item.constant, str):
            return None
        if isinstance(whole.constant, str):
            return item.constant in whole.constant
        if isinstance(written, cst.List | cst.Tuple | cst.Set):
            options = [each.value for each in written.elements]
            if all(isinstance(each, cst.SimpleString) for each in options):
                return item.constant in map(string_of, options)
        return self.on_rocm if vendors.names_rocm(item.constant) else None

    def _is_vendor(self, word: object) -> bool | None:
        """The result of a test such as `target == "rocm"`."""
        if word in ("rocm", "hip", "amd"):
            return self.on_rocm
        if word in ("cuda", "nvidia") and self.outline.has_rocm_choice:
            return not self.on_rocm
        return None

    def _call(self, node: cst.Call) -> Value:
        method = last_name(node)
        given = [self.value(argument.value) for argument in node.args]
        if isinstance(node.func, cst.Attribute):
            if method in ("append", "extend", "insert", "update", "add") and given:
                self.add_to(node.func.value, given[-1])
                return Value()
            owner = self._operand(node.func.value)
            callee = self._attribute(node.func, owner)
            is_own = last_name(node.func.value) in ("self", "cls")
            function = self.outline.functions.get(method) if is_own else None
        else:
            owner, callee = Value(), self.value(node.func)
            function = callee.node if isinstance(callee.node, cst.FunctionDef) else None
        self._note_options(node, given, is_own=bool(function))
        if function:
            return self.call_function(node, function, given)
        if given:
            self._check_arguments(node, callee.name, given[0])
        return self._library_result(node, callee.name, owner, given)

    def _note_options(self, node: cst.Call, given: list[Value], *, is_own: bool) -> None:
        if last_name(node) == "dict":
            return
        for argument, value in zip(node.args, given, strict=True):
            keyword = last_name(argument.keyword)
            if keyword in _BUILD_OPTIONS and not is_own:
                self.trace.options[keyword].append(value)
            for option in _BUILD_OPTIONS if argument.star == "**" else ():
                self.trace.options[option].append(Value(parts=[value], read_at=option))
        if last_name(node) == "load" and not is_own:
            names = ("extra_cflags", "extra_cuda_cflags")
            for option, argument, value in zip(names, node.args[2:], given[2:], strict=False):
                if not argument.keyword:
                    self.trace.options[option].append(value)

    def _check_arguments(self, node: cst.Call, callee: str, first: Value) -> None:
        if _REJECTS_NONE.fullmatch(callee):
            self._reject_none(node.args[0].value, first)
        elif self.on_rocm and _RUNS_A_PROGRAM.fullmatch(callee):
            command = node.args[0].value
            if isinstance(command, cst.List | cst.Tuple) and command.elements:
                command = command.elements[0].value
            if program := self._nvidia_program(command):
                self.trace.failures[node] = f"runs {program}, which ROCm does not have"

    def _nvidia_program(self, node: Node) -> str:
        if isinstance(node, cst.BinaryOperation):
            return self._nvidia_program(node.left) or self._nvidia_program(node.right)
        if isinstance(node, cst.Call) and last_name(node) == "join" and node.args:
            return self._nvidia_program(node.args[-1].value)
        value = self.trace.values.get(node, Value())
        first = next(islice(value.parts, 1), value) if isinstance(node, cst.Call) else value
        found = _NVIDIA_PROGRAM.match(string_of(first.node))
        return found[1] if found else "nvcc" if value.lacks == "nvcc" else ""

    def _library_result(
        self, node: cst.Call, callee: str, owner: Value, given: list[Value]
    ) -> Value:
        method = last_name(node)
        first = given[0] if given else Value()
        word = first.constant if isinstance(first.constant, str) else ""
        if callee in ("os.getenv", "os.environ.get"):
            if word in ("CUDA_HOME", "CUDA_PATH") and len(given) == 1:
                return vendors.cuda_only(word, self.on_rocm)
            # Variables that list targets or flags say nothing of the vendor by being set.
            is_switch = re.fullmatch(r"\w*(USE|WITH|BUILD|FORCE|IS)_\w+|ROCM_(HOME|PATH)", word)
            name = word if is_switch else ""
            return vendors.guessed(holding(*given[1:]), name, self.on_rocm, False)
        if method == "which" and word == "nvcc":
            return vendors.cuda_only(word, self.on_rocm)
        if callee == "getattr" and first.name and len(given) > 1:
            return vendors.imported(f"{first.name}.{given[1].constant}", self.on_rocm)
        if callee == "hasattr" and first.name == "torch.version":
            return known(True)
        if callee == "bool" and given:
            return self._probe(node, False) if first.lacks else first
        if callee == "int" and first.constant is UNKNOWN:
            return Value(first.truth)
        if callee == "dict" or method == "setdefault":
            keys = [last_name(argument.keyword) or None for argument in node.args]
            return holding(*(Value(parts=[v], under=k) for k, v in zip(keys, given, strict=True)))
        if method == "remove":
            self.trace.removed.append(first)
        if isinstance(owner.constant, str) and method == "startswith" and word:
            return known(owner.constant.startswith(word))
        if isinstance(owner.constant, str) and method == "lower":
            return known(owner.constant.lower())
        if method in _COPIES:
            return holding(first if callee else owner)
        return (
            vendors.imported(f"{callee}()", self.on_rocm)
            if callee == "platform.system"
            else Value()
        )
