"""A project's sources with the headers that they reach on ROCm, and what their names stand for."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from tree_sitter import Node

from kernelwright.base.graphs import grouped
from kernelwright.port.code.conditions import Unset, from_flags
from kernelwright.port.code.file import File, Function, Variable
from kernelwright.port.code.preprocess import DEVICE, Include, Macro
from kernelwright.port.code.syntax import kind, part, text
from kernelwright.port.code.values import Names, cast_parts, expression, value_of
from kernelwright.port.model import Platform
from kernelwright.project.model import Extension

# A regular expression for the whole word, or a function.
WordTest = str | Callable[[str], object]

_NAMED_TYPES = (
    *("struct_specifier", "class_specifier", "union_specifier", "enum_specifier", "enumerator"),
    *("alias_declaration", "namespace_definition", "namespace_alias_definition"),
    "optional_type_parameter_declaration",
)
_HOLD_ONLY_NAMES = (
    "reference_declarator",
    "structured_binding_declarator",
    "type_parameter_declaration",
)
# These have the type of their first operand, apart from its `*`.
_KEEP_THE_TYPE = (
    *("parenthesized_expression", "pointer_expression", "subscript_expression"),
    *("binary_expression", "unary_expression"),
)
_MAX_STEPS = 20


@dataclass(eq=False)
class Program:
    files: list[File]
    platform: Platform
    # The words of the bundled headers that the files include, which are not scanned. They may define any.
    bundled_words: Callable[[], set[str]]
    # Each extension, with its sources and their headers.
    extensions: list[tuple[Extension, frozenset[File]]]
    not_hipified: list[File]
    _names: dict[File, Names] = field(default_factory=dict)
    _meanings: dict[tuple[File, str], tuple[File, Node] | None] = field(default_factory=dict)
    _declarers: dict[str, dict[File, set[Function]]] = field(default_factory=dict)

    def mentions(self, test: WordTest) -> Iterator[tuple[File, Node]]:
        """Each place of the words that pass the test."""
        passes = re.compile(test).fullmatch if isinstance(test, str) else test
        for word in filter(passes, self.files_with):
            for file in self.files_with[word]:
                yield from ((file, node) for node in file.nodes(word))

    def uses(self, test: WordTest) -> Iterator[tuple[File, Node]]:
        """As `mentions`, without the names that the project defines itself."""
        return ((f, node) for f, node in self.mentions(test) if not self.defines(text(node), f))

    def includes(self) -> Iterator[tuple[File, Include]]:
        """The includes of headers that are not the project's."""
        for file in self.files:
            for include in file.outline.includes:
                # CUTLASS needs a manual port, even where the project bundles it.
                if include.name not in file.headers or include.name.startswith(
                    ("cutlass/", "cute/")
                ):
                    yield file, include

    def defines(self, name: str, user: File) -> bool:
        """Whether a file that is compiled along with `user` declares the name."""
        return not self.declarers(name).keys().isdisjoint(user.companions)

    def declarers(self, name: str) -> dict[File, set[Function]]:
        """The files that declare a name or have a macro of it, each with the functions that do."""
        if name not in self._declarers:
            found = self._declarers[name] = {file: set() for file, _ in self.macros.get(name, ())}
            for file in self.files_with.get(name, ()):
                for node in filter(declares, file.nodes(name)):
                    found.setdefault(file, set()).add(file.function_at(node))
        return self._declarers[name]

    def names_of(self, namespace: str) -> set[str]:
        """The namespace, and the aliases that the project gives it."""
        found = {namespace}
        for _, name in self.mentions(namespace):
            if kind(alias := name.parent) == "nested_namespace_specifier" and alias:
                alias = alias.parent
            if kind(alias) == "namespace_alias_definition":
                found.add(text(part(alias, "name")))
        return found

    def value(self, file: File, node: Node | None) -> int | None:
        """The value of an expression in the device's pass."""
        return value_of(node, self._names_in(file))

    def meaning(self, file: File, name: Node) -> tuple[File, Node] | None:
        """The expression of a macro or constant, if its definitions agree."""
        word = text(name).rpartition("::")[2]
        if word not in self.macros and (variable := self.variable(file, name)):
            return (file, variable.constant) if variable.constant else None
        if (file, word) not in self._meanings:
            self._meanings[file, word] = self._outer_meaning(file, word)
        return self._meanings[file, word]

    def _outer_meaning(self, file: File, word: str) -> tuple[File, Node] | None:
        if macros := self.macros.get(word):
            found = [(f, expression(m.body)) for f, m in macros if m.passes[DEVICE] is not False]
        else:
            found = [(owner, each.constant) for owner, each in self._variables.get(word, ())]
        options = [each for each in found if each[0] in file.companions] or found
        if len({text(node) for _, node in options}) != 1:
            return None
        owner, node = options[0]
        return (owner, node) if node else None

    def type_of(self, file: File, node: Node) -> str:
        """The type that an expression is cast to, or that its first variable is declared with."""
        for _ in range(_MAX_STEPS):
            if cast := cast_parts(node):
                return cast[0]
            if node.type == "identifier":
                variable = self.variable(file, node)
                if not (variable and variable.type == "auto" and variable.value):
                    return variable.type if variable else ""
                node = variable.value
            elif node.type in _KEEP_THE_TYPE and node.named_children:
                node = node.named_children[0]
            else:
                break
        return ""

    def variable(self, file: File, name: Node) -> Variable | None:
        # A name from a macro's value was parsed apart, so it has no place in the file.
        is_in_file = file.node_at(*name.byte_range) in (name, *name.children[:1])
        return file.variable(name) if is_in_file else None

    def outer_variable(self, user: File, name: str) -> Variable | None:
        """One that is declared outside any function, in a file compiled along with `user`."""
        return next((v for f, v in self._variables.get(name, ()) if f in user.companions), None)

    @cached_property
    def macros(self) -> dict[str, list[tuple[File, Macro]]]:
        return grouped((m.name, (file, m)) for file in self.files for m in file.outline.macros)

    @cached_property
    def functions(self) -> dict[str, list[tuple[File, Function]]]:
        """By name. Macros are among them."""
        return grouped((each.name, (file, each)) for file in self.files for each in file.functions)

    @cached_property
    def macros_from_flags(self) -> set[tuple[str, str | Unset]]:
        """Each name that the flags of some source define or remove, with its value there."""
        flags = {source.flags for extension, _ in self.extensions for source in extension.sources}
        return {macro for each in flags for macro in from_flags(each).items()}

    @cached_property
    def files_with(self) -> dict[str, list[File]]:
        """For each word, the files that have it."""
        return grouped((word, file) for file in self.files for word in file.words)

    @cached_property
    def _variables(self) -> dict[str, list[tuple[File, Variable]]]:
        return grouped((text(v.name), (f, v)) for f in self.files for v in f.outer_variables)

    def _names_in(self, file: File) -> Names:
        def meaning(name: Node) -> tuple[Node, Names] | None:
            found = self.meaning(file, name)
            return (found[1], self._names_in(found[0])) if found else None

        return self._names.setdefault(file, Names(meaning))


def declares(name: Node) -> bool:
    parent = name.parent
    if kind(parent) in _NAMED_TYPES:
        is_mention = kind(parent).endswith("_specifier") and not part(parent, "body")
        return part(parent, "name") == name and not is_mention
    if kind(parent) in _HOLD_ONLY_NAMES:
        return True
    # Listing the children of any other parent, such as a long table, would only cost time.
    if parent is None or not re.search("declarat|definition", parent.type):
        return False
    return name in parent.children_by_field_name("declarator")
