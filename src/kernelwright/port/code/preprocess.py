"""Follows a file's directives, and finds the parts of it that ROCm's compilers would read."""

from __future__ import annotations

import re
from collections import ChainMap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from kernelwright.port.code.conditions import Unset, holds

# Whether something is compiled in each pass: the host's, then each target's. None is unknown.
Passes = tuple[bool | None, ...]
Table = dict[str, str | Unset]

_NOT_CODE = re.compile(
    rb'//(?:\\\n|[^\n])*|/\*.*?(?:\*/|\Z)|\\\n|R"([^ ()\\\n]{0,16})\(.*?(?:\)\1"|\Z)'
    rb"""|"(?:\\.|[^"\\\n])*"?|'(?:\\.|")'""",
    re.DOTALL,
)
_DIRECTIVE = re.compile(rb"^[ \t]*(#)[ \t]*(\w*)([^\n]*)", re.MULTILINE)
_DEFINITION = re.compile(rb"[ \t]+(\w+)(\([^)]*\))?[ \t]*")
_HEADER = re.compile(rb'[ \t]*(?:"([^"\n\0]{1,999})"|<([^>\n\0]{1,999})>)')
# The oldest NVIDIA GPU that today's code is written for, and the newest.
NVIDIA_ARCHS = (800, 1000)


@dataclass(frozen=True)
class Directive:
    keyword: str
    # Where its `#` is, where what follows the keyword starts, and where its last line ends.
    start: int
    rest: int
    end: int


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


@dataclass
class Branch:
    directive: Directive
    condition: str
    passes: Passes
    # Whether it would hold in the device's pass, if __CUDA_ARCH__ were each of NVIDIA_ARCHS.
    on_nvidia: Passes
    # Whether it holds in the device's pass, whatever the branches before it do.
    on_rocm: bool | None
    end: int = 0


@dataclass
class Chain:
    """An `#if` with its `#elif` and `#else`."""

    outer: Passes
    is_guard: bool
    branches: list[Branch] = field(default_factory=list)
    # Whether no branch has been taken yet.
    is_open: Passes = ()


@dataclass
class Outline:
    # The text with spaces for comments, line splices and what strings hold.
    code: bytes
    directives: list[Directive] = field(default_factory=list)
    # Of these three, only those that some pass may read.
    includes: list[Include] = field(default_factory=list)
    macros: list[Macro] = field(default_factory=list)
    chains: list[Chain] = field(default_factory=list)
    # Where each stretch of the text starts, and the passes that read it.
    stretches: list[tuple[int, Passes]] = field(default_factory=list)
    # For each pass, the macros that the file and its headers define or remove.
    exported: list[Table] = field(default_factory=list)


# Reads a header, and gives what it exports. Nothing if the header is not the project's.
Follow = Callable[[Include, Passes], Sequence[Table]]


def is_read(passes: Passes) -> bool:
    return any(each is not False for each in passes)


def outline_of(data: bytes, tables: Sequence[Table], passes: Passes, follow: Follow) -> Outline:
    """`tables` hold each pass's macros, and are updated. `passes` are those that read the file."""
    outline = Outline(_NOT_CODE.sub(_blanked, data), exported=[{} for _ in tables])
    outline.stretches.append((0, passes))
    outline.directives += (
        Directive(match[2].decode(), match.start(1), match.start(3), match.end())
        for match in _DIRECTIVE.finditer(outline.code)
    )
    walk = _Walk(data, outline, tables, follow)
    for directive, following in zip(
        outline.directives, [*outline.directives[1:], None], strict=False
    ):
        walk.take(directive, following)
    return outline


def _blanked(match: re.Match[bytes]) -> bytes:
    found = match[0]
    if found[:1] == b"'":
        return b"'0'".ljust(len(found))
    if found[:1] in b'"R' and len(found) > 1:
        return b'"' + b" " * (len(found) - 2) + b'"'
    return b" " * len(found)


@dataclass
class _Walk:
    data: bytes
    outline: Outline
    tables: Sequence[Table]
    follow: Follow
    open: list[Chain] = field(default_factory=list)

    @property
    def passes(self) -> Passes:
        return self.outline.stretches[-1][1]

    def take(self, directive: Directive, following: Directive | None) -> None:
        keyword = directive.keyword
        if keyword in ("if", "ifdef", "ifndef"):
            is_guard = self._sets_default(directive, following)
            self.open.append(Chain(self.passes, is_guard, is_open=(True,) * len(self.tables)))
            if is_read(self.passes):
                self.outline.chains.append(self.open[-1])
            self._branch(directive)
        elif keyword in ("elif", "elifdef", "elifndef", "else") and self.open:
            self._branch(directive)
        elif keyword == "endif" and self.open:
            chain = self.open.pop()
            chain.branches[-1].end = directive.start
            self.outline.stretches.append((directive.end, chain.outer))
        elif keyword in ("define", "undef") and is_read(self.passes):
            self._define(directive)
        elif keyword == "include" and is_read(self.passes):
            self._include(directive)

    def _rest(self, directive: Directive) -> str:
        return self.outline.code[directive.rest : directive.end].decode(errors="replace").strip()

    def _sets_default(self, directive: Directive, following: Directive | None) -> bool:
        """Whether it is `#ifndef X` and then `#define X`, as in an include guard."""
        if directive.keyword != "ifndef" or following is None or following.keyword != "define":
            return False
        return self._rest(following).split()[:1] == [self._rest(directive)]

    def _branch(self, directive: Directive) -> None:
        chain, condition = self.open[-1], self._rest(directive)
        if directive.keyword.endswith("def"):
            condition = f"{'!' * directive.keyword.endswith('ndef')}defined({condition})"
        elif directive.keyword == "else":
            condition = "1"
        verdicts = [holds(condition, table) for table in self.tables]
        if chain.is_guard and not chain.branches:
            verdicts = [verdict is not False for verdict in verdicts]
        passes = tuple(map(_all_hold, chain.outer, chain.is_open, verdicts))
        opposites = (None if verdict is None else not verdict for verdict in verdicts)
        chain.is_open = tuple(map(_all_hold, chain.is_open, opposites))
        on_nvidia = tuple(
            holds(condition, ChainMap({"__CUDA_ARCH__": str(arch)}, self.tables[-1]))
            for arch in NVIDIA_ARCHS
        )
        if chain.branches:
            chain.branches[-1].end = directive.start
        chain.branches.append(
            Branch(directive, condition, passes, on_nvidia, verdicts[-1], len(self.data))
        )
        self.outline.stretches.append((directive.end, passes))

    def _define(self, directive: Directive) -> None:
        if not (head := _DEFINITION.match(self.outline.code, directive.rest, directive.end)):
            return
        name = head[1].decode()
        body = self.outline.code[head.end() : directive.end].decode(errors="replace").strip()
        if directive.keyword == "define":
            macro = Macro(directive, name, bool(head[2]), head.end(), body, self.passes)
            self.outline.macros.append(macro)
        value = body if directive.keyword == "define" else Unset.UNDEFINED
        self._export([{name: value}] * len(self.tables))

    def _include(self, directive: Directive) -> None:
        if header := _HEADER.match(self.data, directive.rest):
            group = 1 if header[1] else 2
            name = header[group].decode(errors="surrogateescape")
            is_conditional = len(self.open) > 1 or not all(each.is_guard for each in self.open)
            include = Include(directive, name, *header.span(group), group == 1, is_conditional)
            self.outline.includes.append(include)
            self._export(self.follow(include, self.passes))

    def _export(self, changes: Sequence[Table]) -> None:
        for index, changed in enumerate(changes):
            if self.passes[index] is not False:
                new = changed if self.passes[index] else dict.fromkeys(changed, Unset.UNKNOWN)
                self.tables[index].update(new)
                self.outline.exported[index].update(new)


def _all_hold(*verdicts: bool | None) -> bool | None:
    return False if False in verdicts else None if None in verdicts else True
