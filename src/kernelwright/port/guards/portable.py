"""Checks that code which ROCm now skips would compile there, with everything that it uses.

Every name must be either one that HIP has, or one of the project's whose own code passes too.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from kernelwright.knowledge import cuda_names, portable_names
from kernelwright.port.code.file import File, Function
from kernelwright.port.code.preprocess import DEVICE
from kernelwright.port.code.program import declares
from kernelwright.port.code.syntax import captured, parse, text, too_deep
from kernelwright.port.guards.index import SymbolIndex
from kernelwright.port.guards.regions import Region, from_macro, function_around

# A name, with a `.` or `->` before it (a member), and a `(` or `::` after it (a call or a scope).
_USE = re.compile(r"(\.|->)?\s{0,9}\b([A-Za-z_]\w*)(?=\s*(\(|::|<[\w\s,:*]{0,99}>\s*\()?)")
_NAMES = "[(identifier) (field_identifier) (type_identifier) (namespace_identifier)] @it"
_DEFINE = re.compile(r"\s*(\w+)(\([^)]*\))?(.*)", re.DOTALL)
_HARMLESS = re.compile(r"(el)?if(n?def)?|else|endif|pragma|undef|warning")
_ASM = re.compile(r"\b(asm|__asm(__)?)\b")
_BRACED_VALUES = re.compile(r"[=\]]\s*\{[^;{}]{0,300}\b[a-z_][^;{}]{0,300}\}")
_HALF_VARIABLE = re.compile(r"\b(?:__)?half2?\b[\s&]*(\*?)\s*(?:const\s+|__restrict__\s+)*(\w+)")
_TORCH_NAMESPACE = re.compile(r"\b(at|c10)::cuda::")
_ATTRIBUTE = re.compile(r"__\w+__")
_OTHER_NARROW = re.compile(r"\bfloat[24]\b|\bu?(short|int16_t)\b")
# The parts of the compatibility header that supply `atomicAdd`, by the types that they take.
_SUPPLIED = {
    "atomic_add_half": re.compile("(?i:half|fp16)"),
    "atomic_add_bfloat16": re.compile("(?i:bfloat|bf16)"),
}
_ALIAS = re.compile(r"\b(?:typedef|using|define)\b[^;\n]*")
_AMD_BUILTIN = re.compile(r"__builtin_amdgcn_\w+")
# Bounds the work for one guard, however much code it calls.
_MAX_BYTES = 200_000


@dataclass(frozen=True)
class Snippet:
    """Code to be checked."""

    file: File
    code: str
    # The enclosing function, whose variables it may use.
    function: Function | None = None
    # Its parameters, if it is the body of a macro.
    parameters: frozenset[str] = frozenset()

    @cached_property
    def declared(self) -> set[str]:
        is_statements = self.function or self.parameters
        code = f"void f() {{{self.code};}}" if is_statements else f"{self.code};"
        root = parse(code.encode())
        names = () if too_deep(root) else map(text, filter(declares, captured(root, _NAMES)))
        # The parser takes an attribute such as `__cluster_dims__(2)` for a function's name.
        return {*self.parameters, *(name for name in names if not _ATTRIBUTE.fullmatch(name))}


def obstacle(
    index: SymbolIndex, regions: Sequence[Region], hidden: frozenset[str] = frozenset()
) -> str | None:
    """Describe the first thing in the regions that may not compile for ROCm. None if all is portable.

    `hidden` are the functions of which ROCm lacks an overload, so that a call may not resolve.
    """
    return _PortabilityCheck(index, hidden).first_obstacle(regions)


def parts_needed(index: SymbolIndex, regions: Sequence[Region]) -> tuple[str, ...]:
    """The parts of the compatibility header that portable regions may need."""
    check = _PortabilityCheck(index, frozenset())
    check.first_obstacle(regions)
    adds = "atomicAdd" in check.type_limited_names
    return tuple(part for part, types in _SUPPLIED.items() if adds and check.may_have(types))


@dataclass
class _PortabilityCheck:
    index: SymbolIndex
    hidden: frozenset[str]
    pending: list[Snippet] = field(default_factory=list)
    # The macros that the regions define, and the headers that they include.
    macros: set[str] = field(default_factory=set)
    headers: set[str] = field(default_factory=set)
    followed: set[str] = field(default_factory=set)

    def first_obstacle(self, regions: Sequence[Region]) -> str | None:
        for region in regions:
            if found := next(self._in_directives(region), None):
                return found
        own = [_snippet(region) for region in regions]
        outer = self.macros.union(*(each.declared for each in own if not each.function))
        clashes = filter(portable_names.is_builtin, outer - portable_names.KEYWORDS)
        if clash := min(clashes, default=None):
            return f"a definition of `{clash}`, which HIP has too"
        self.pending += own
        size = 0
        # `_follow` appends the functions and macros that the code uses.
        for snippet in self.pending:
            size += len(snippet.code)
            if size > _MAX_BYTES:
                return "more code than can be checked"
            if found := next(self._in_code(snippet, outer), None):
                return found
        return self._type_obstacle()

    def _in_directives(self, region: Region) -> Iterator[str]:
        file = region.file
        for directive in file.directives_in(region.start, region.end):
            rest = file.outline.code[directive.rest : directive.end].decode(errors="replace")
            if directive.keyword == "include":
                name = directive.header.name if directive.header else ""
                self.headers.add(name)
                if not portable_names.HEADERS.fullmatch(name):
                    yield f"<{name}>"
            elif directive.keyword == "define" and (macro := _DEFINE.match(rest)):
                self.macros.add(macro[1])
                self.pending.append(_body_of_macro(file, macro[2] or "", macro[3]))
            elif not _HARMLESS.fullmatch(directive.keyword):
                yield f"`#{directive.keyword}`"

    def _in_code(self, snippet: Snippet, outer: set[str]) -> Iterator[str]:
        if _ASM.search(snippet.code):
            yield "inline assembly"
        if _has_half_operator(snippet):
            yield "an operator on `half`, which torch turns off"
        if _BRACED_VALUES.search(snippet.code):
            yield "a braced initialiser, in which clang rejects narrowing conversions"
        uses = _USE.findall(_TORCH_NAMESPACE.sub("", snippet.code))
        for is_member, name, is_called in dict.fromkeys(uses):
            if name in portable_names.KEYWORDS or (is_member and not is_called):
                continue
            if name in self.hidden and name not in outer:
                yield f"`{name}`, which another `#if` leaves out"
            elif name in snippet.declared or self._follow(snippet.file, name) or name in outer:
                continue
            elif not (self._hip_has(snippet.file, name) or self._is_declared(snippet, name)):
                yield f"`{name}`"

    def _follow(self, user: File, name: str) -> bool:
        """Whether the project defines this function or macro. If so, queue its code for checking."""
        if name in self.followed:
            return True
        functions = self.index.functions(name, user)
        if not self._is_at_file_scope(user, name):
            functions = [each for each in functions if each[0] in user.companions]
        macros = [from_macro(*each) for each in self.index.macros(name, user)]
        self.pending += (Snippet(f, Region(f, e.start, e.end, DEVICE).code) for f, e in functions)
        self.pending += (_body_of_macro(user, each.head, each.body) for each in macros)
        if functions or macros:
            self.followed.add(name)
        return name in self.followed

    def _hip_has(self, file: File, name: str) -> bool:
        if portable_names.is_builtin(name) or _AMD_BUILTIN.fullmatch(name):
            return file.on_device or not name.startswith("__")
        platform = self.index.program.platform
        in_hip = (platform.renames or {}).get(name, name)
        if re.match("hip[A-Z]", in_hip) and platform.hip_declares(in_hip):
            return True
        patterns = [pattern for pattern, names in portable_names.BY_HEADER.items() if name in names]
        included = (each.name for other in file.companions for each in other.outline.includes)
        headers = {*self.headers, *included} if patterns else ()
        return any(re.fullmatch(pattern, header) for pattern in patterns for header in headers)

    def _is_declared(self, snippet: Snippet, name: str) -> bool:
        """Whether it is a variable or a type that ROCm already compiles."""
        if snippet.function in self.index.program.declarers(name).get(snippet.file, ()):
            return True
        # A namespace of the project's may share its name with one of NVIDIA's.
        return self._is_at_file_scope(snippet.file, name) and not cuda_names.workaround_for(name)

    def _is_at_file_scope(self, user: File, name: str) -> bool:
        declarers = self.index.program.declarers(name)
        return any(
            file.outside in declarers[file] for file in user.companions.intersection(declarers)
        )

    def _type_obstacle(self) -> str | None:
        """Types are not inferred, so any mention of one that HIP's atomics lack is an obstacle."""
        for name in sorted(self.type_limited_names):
            lacking = (_OTHER_NARROW, *(() if name == "atomicAdd" else _SUPPLIED.values()))
            if any(map(self.may_have, lacking)):
                return f"`{name}`, which HIP has for fewer types"
        return None

    @property
    def type_limited_names(self) -> set[str]:
        used = {name for snippet in self.pending for _, name, _ in _USE.findall(snippet.code)}
        return used & portable_names.FOR_SOME_TYPES

    def may_have(self, types: re.Pattern[str]) -> bool:
        for snippet in self.pending:
            around = _words_of(snippet.file, snippet.function) if snippet.function else frozenset()
            for words in (frozenset(re.findall(r"\w+", snippet.code)), around):
                if _may_name_type(types, snippet.file, words):
                    return True
        return False


def _has_half_operator(snippet: Snippet) -> bool:
    around = _half_variables(snippet.file, snippet.function) if snippet.function else frozenset()
    for stars, name in around.union(_HALF_VARIABLE.findall(snippet.code)):
        value = rf"(?:\*\s*{name}\b|\b{name}\s*\[[^][]*\])" if stars else rf"\b{name}\b"
        if re.search(
            rf"{value}\s*(?:[-+*/<>](?!>)|[!=]=)|[\w)\]]\s*[-+/<>]=?\s*{value}", snippet.code
        ):
            return True
    return False


@lru_cache(maxsize=16)
def _half_variables(file: File, function: Function) -> frozenset[tuple[str, str]]:
    code = file.plain[function.start : function.end].decode(errors="replace")
    return frozenset(_HALF_VARIABLE.findall(code))


@lru_cache(maxsize=16)
def _words_of(file: File, function: Function) -> frozenset[str]:
    return frozenset(file.words_of(function))


@lru_cache(maxsize=256)
def _may_name_type(types: re.Pattern[str], file: File, words: frozenset[str]) -> bool:
    """Whether the words name such a type, directly or through a typedef or template parameter."""
    if any(map(types.search, words)):
        return True
    for has_type, aliases in (_named_in(each, types) for each in file.companions):
        if (has_type and "template" in words) or not aliases.isdisjoint(words):
            return True
    return False


@lru_cache(maxsize=1024)
def _named_in(file: File, types: re.Pattern[str]) -> tuple[bool, frozenset[str]]:
    """Whether the file names such a type, and the words of the typedefs and macros that do."""
    aliases = filter(types.search, _ALIAS.findall(file.outline.code.decode(errors="replace")))
    words = frozenset(re.findall(r"\w+", " ".join(aliases)))
    return any(map(types.search, file.words)), words - portable_names.KEYWORDS


def _snippet(region: Region) -> Snippet:
    """Keeps every branch of nested `#if`s, since which of them ROCm would take is not known."""
    file = region.file
    code = file.as_read(file.outline.code[region.start : region.end], region.start, lambda _: True)
    return Snippet(file, code.decode(errors="replace"), function_around(file, region.start))


def _body_of_macro(file: File, parameters: str, body: str) -> Snippet:
    return Snippet(file, body, parameters=frozenset(re.findall(r"\w+", parameters)))
