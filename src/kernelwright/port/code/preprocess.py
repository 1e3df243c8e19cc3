"""Follows a file's directives, and finds the parts of it that ROCm's compilers would read."""

from __future__ import annotations

import re
from collections import ChainMap
from collections.abc import Callable, MutableMapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from kernelwright.cpp.lexer import Directive, lex
from kernelwright.port.code.conditions import Unset, WhatIf, holds, names_in

# Whether something holds in each pass: in each `WhatIf`, then in ROCm's pass for the host, then in
# its pass for each target. None is unknown.
Passes = tuple[bool | None, ...]
# The indices of ROCm's pass for the host, and for the last target.
HOST, DEVICE = len(WhatIf), -1
Table = MutableMapping[str, str | Unset]

_DEFINITION = re.compile(rb"[ \t]+(\w+)(\([^)]*\))?[ \t]*")
# A project that defines one of these for one build counts on a library's header for the others.
_OF_A_LIBRARY = re.compile(r"(C10|AT|TORCH)_|__[a-z]")
# A macro keeps only so many of the `#if`s around it, so that deep nesting costs no more.
_MAX_CONDITIONS = 8


@dataclass(frozen=True)
class Include:
    directive: Directive
    name: str
    name_start: int
    name_end: int
    is_quoted: bool
    # Whether it lies in an `#if` other than the file's include guard.
    is_conditional: bool


@dataclass(frozen=True)
class Macro:
    directive: Directive
    name: str
    has_parameters: bool
    body_start: int
    body: str
    passes: Passes
    # The `#if`s that it lies in.
    within: tuple[Chain, ...] = field(compare=False, repr=False)


@dataclass(eq=False)
class Branch:
    directive: Directive
    condition: str
    # Whether it is compiled. For a `WhatIf`, that assumes that the file is included there.
    passes: Passes
    # Whether the condition holds, whatever stands around it.
    verdicts: Passes
    end: int


@dataclass(eq=False)
class Chain:
    """An `#if` with its `#elif` and `#else`."""

    is_guard: bool
    branches: list[Branch] = field(default_factory=list)

    @property
    def start(self) -> int:
        return self.branches[0].directive.start

    @property
    def end(self) -> int:
        return self.branches[-1].end

    @property
    def tested(self) -> list[str]:
        """The macros that its conditions name."""
        return [name for branch in self.branches for name in names_in(branch.condition)]


@dataclass
class Outline:
    # The text with spaces for comments, line splices and what strings hold.
    code: bytes
    directives: list[Directive]
    # Of these three, only those that some pass of ROCm's may read.
    includes: list[Include] = field(default_factory=list)
    macros: list[Macro] = field(default_factory=list)
    chains: list[Chain] = field(default_factory=list)
    # Those that a `WhatIf` may read, too.
    all_macros: list[Macro] = field(default_factory=list)
    # Where each stretch of the text starts, and the passes that read it.
    stretches: list[tuple[int, Passes]] = field(default_factory=list)
    # For each table of the scope, the macros that the file and its headers define or remove.
    exported: list[Table] = field(default_factory=list)
    # What they add to the scope's `undefined_elsewhere`.
    undefined_elsewhere: Table = field(default_factory=dict)


@dataclass(frozen=True)
class MacroScope:
    """The macros at one point of a source."""

    # One for each pass, in the order of `Passes`.
    tables: Sequence[Table]
    # The project defines these for some passes only. In the others they are undefined, not unknown.
    undefined_elsewhere: Table = field(default_factory=dict)


# Reads a header from a place that these passes read. None if the header is not the project's.
Follow = Callable[[Include, MacroScope, Passes], Outline | None]


def is_read_on_rocm(passes: Passes) -> bool:
    return any(each is not False for each in passes[HOST:])


def outline_of(data: bytes, scope: MacroScope, passes: Passes, follow: Follow) -> Outline:
    """`scope` is updated. `passes` are those that include the file."""
    lexed = lex(data)
    outline = Outline(lexed.code, lexed.directives, exported=[{} for _ in scope.tables])
    walk = _OutlineWalk(outline, scope, follow)
    walk.enter(0, (True,) * HOST + passes[HOST:])
    for directive, following in zip_longest(lexed.directives, lexed.directives[1:]):
        walk.take(directive, following)
    return outline


@dataclass
class _Open:
    """A chain whose `#endif` is still to come."""

    chain: Chain
    outer: Passes
    # Whether no branch has been taken yet.
    is_undecided: Passes


@dataclass
class _OutlineWalk:
    outline: Outline
    scope: MacroScope
    follow: Follow
    open: list[_Open] = field(default_factory=list)
    # Those that read the text here.
    passes: Passes = ()

    def enter(self, start: int, passes: Passes) -> None:
        self.passes = passes
        self.outline.stretches.append((start, passes))

    def take(self, directive: Directive, following: Directive | None) -> None:
        keyword = directive.keyword
        if keyword in ("if", "ifdef", "ifndef"):
            chain = Chain(self._sets_default(directive, following))
            self.open.append(_Open(chain, self.passes, (True,) * len(self.passes)))
            if is_read_on_rocm(self.passes):
                self.outline.chains.append(chain)
            self._branch(directive)
        elif keyword in ("elif", "elifdef", "elifndef", "else") and self.open:
            self._branch(directive)
        elif keyword == "endif" and self.open:
            closed = self.open.pop()
            closed.chain.branches[-1].end = directive.start
            self.enter(directive.end, closed.outer)
        elif keyword in ("define", "undef") and set(self.passes) != {False}:
            self._define(directive)
        elif keyword == "include" and is_read_on_rocm(self.passes):
            self._include(directive)

    def _rest(self, directive: Directive) -> str:
        return self.outline.code[directive.rest : directive.end].decode(errors="replace").strip()

    def _sets_default(self, directive: Directive, following: Directive | None) -> bool:
        """Whether it is `#ifndef X` and then `#define X`, as in an include guard."""
        if directive.keyword != "ifndef" or following is None or following.keyword != "define":
            return False
        return self._rest(following).split()[:1] == [self._rest(directive)]

    def _branch(self, directive: Directive) -> None:
        inner, condition = self.open[-1], self._rest(directive)
        chain, undefined_elsewhere = inner.chain, self.scope.undefined_elsewhere
        if directive.keyword.endswith("def"):
            condition = f"{'!' * directive.keyword.endswith('ndef')}defined({condition})"
        elif directive.keyword == "else":
            condition = "1"
        verdicts = [
            holds(condition, ChainMap(table, undefined_elsewhere)) for table in self.scope.tables
        ]
        if chain.is_guard and not chain.branches:
            verdicts = [verdict is not False for verdict in verdicts]
        self.enter(directive.end, tuple(map(_all_hold, inner.outer, inner.is_undecided, verdicts)))
        opposites = (None if verdict is None else not verdict for verdict in verdicts)
        inner.is_undecided = tuple(map(_all_hold, inner.is_undecided, opposites))
        if chain.branches:
            chain.branches[-1].end = directive.start
        end = len(self.outline.code)
        chain.branches.append(Branch(directive, condition, self.passes, (*verdicts,), end))

    def _define(self, directive: Directive) -> None:
        if not (head := _DEFINITION.match(self.outline.code, directive.rest, directive.end)):
            return
        name = head[1].decode()
        body = self.outline.code[head.end() : directive.end].decode(errors="replace").strip()
        if directive.keyword == "define":
            within = tuple(each.chain for each in self.open[-_MAX_CONDITIONS:])
            macro = Macro(directive, name, bool(head[2]), head.end(), body, self.passes, within)
            self.outline.all_macros.append(macro)
            if is_read_on_rocm(self.passes):
                self.outline.macros.append(macro)
        value = body if directive.keyword == "define" else Unset.UNDEFINED
        self._export([{name: value}] * len(self.passes))

    def _include(self, directive: Directive) -> None:
        if directive.header:
            is_conditional = len(self.open) > 1 or not all(e.chain.is_guard for e in self.open)
            include = Include(directive, *directive.header, is_conditional)
            self.outline.includes.append(include)
            if inner := self.follow(include, self._scope_of_header(), self.passes):
                self._export(inner.exported)
                self._undefine_elsewhere(inner.undefined_elsewhere)

    def _scope_of_header(self) -> MacroScope:
        """A header is read once, so every `WhatIf` reads it: on a scratch table, if not from here."""
        tables = [
            table if self.passes[index] or index >= HOST else ChainMap({}, table)
            for index, table in enumerate(self.scope.tables)
        ]
        return MacroScope(tables, self.scope.undefined_elsewhere)

    def _export(self, changes: Sequence[Table]) -> None:
        is_for_some = False in self.passes
        for index, (changed, reads) in enumerate(zip(changes, self.passes, strict=True)):
            if reads is not False:
                new = changed if reads else dict.fromkeys(changed, Unset.UNKNOWN)
                self.scope.tables[index].update(new)
                self.outline.exported[index].update(new)
                if is_for_some:
                    self._undefine_elsewhere(
                        {n: Unset.UNDEFINED for n in new if not _OF_A_LIBRARY.match(n)}
                    )

    def _undefine_elsewhere(self, names: Table) -> None:
        self.scope.undefined_elsewhere.update(names)
        self.outline.undefined_elsewhere.update(names)


def _all_hold(*verdicts: bool | None) -> bool | None:
    return False if False in verdicts else None if None in verdicts else True
