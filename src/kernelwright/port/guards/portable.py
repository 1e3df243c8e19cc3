"""Whether code that ROCm leaves out today is known to compile there, with all that it uses.

Every name must be accounted for: as one of HIP's, or as one of the project's whose own code is.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from kernelwright.knowledge import cuda_names, portable_names
from kernelwright.port.code.file import File, Function
from kernelwright.port.code.syntax import parse, text
from kernelwright.port.guards.index import SymbolIndex, declared_under
from kernelwright.port.guards.regions import (
    DEVICE,
    Region,
    directives_in,
    function_around,
    of_macro,
)

# A name, with what may make it a member, and what may make it a function or a scope.
_USE = re.compile(r"(\.|->)?\s{0,9}\b([A-Za-z_]\w*)(?=\s*(\(|::|<[\w\s,:*]{0,99}>\s*\()?)")
_DEFINE = re.compile(r"\s*(\w+)(\([^)]*\))?(.*)", re.DOTALL)
_HARMLESS = re.compile(r"(el)?if(n?def)?|else|endif|pragma|undef|warning")
_ASM = re.compile(r"\b(asm|__asm(__)?)\b")
_BRACED_VALUES = re.compile(r"[=\]]\s*\{[^;{}]{0,300}\b[a-z_][^;{}]{0,300}\}")
_HALF_VARIABLE = re.compile(r"\b(?:__)?half2?\b[\s&]*(\*?)\s*(?:const\s+|__restrict__\s+)*(\w+)")
_TORCHS_NAMESPACE = re.compile(r"\b(at|c10)::cuda::")
_ATTRIBUTE = re.compile(r"__\w+__")
_OTHER_NARROW = re.compile(r"\bfloat[24]\b|\bu?(short|int16_t)\b")
# The parts of the compatibility header that supply `atomicAdd`, by the types that they take.
_SUPPLIED = {
    "atomic_add_half": re.compile("(?i:half|fp16)"),
    "atomic_add_bfloat16": re.compile("(?i:bfloat|bf16)"),
}
_ALIAS = re.compile(r"\b(?:typedef|using|define)\b[^;\n]*")
_OF_AMD = re.compile(r"__builtin_amdgcn_\w+")
# So that one guard costs no more than this, however much its code calls.
_MOST_BYTES = 200_000


@dataclass(frozen=True)
class Piece:
    """Code to be checked."""

    file: File
    code: str
    # The function that it lies in, whose variables it may use.
    function: Function | None = None
    # Its parameters, if it is the body of a macro.
    parameters: frozenset[str] = frozenset()

    @cached_property
    def declared(self) -> set[str]:
        is_statements = self.function or self.parameters
        code = f"void f() {{{self.code};}}" if is_statements else f"{self.code};"
        names = map(text, declared_under(parse(code.encode())))
        # The parser takes an attribute such as `__cluster_dims__(2)` for a function's name.
        return {*self.parameters, *(name for name in names if not _ATTRIBUTE.fullmatch(name))}


def obstacle(
    index: SymbolIndex, regions: Sequence[Region], hidden: frozenset[str] = frozenset()
) -> str | None:
    """The first thing in the arms that is not known to compile, in words. None if all is.

    `hidden` are functions of which ROCm lacks an overload, so that a call may not resolve.
    """
    return _Check(index, hidden).first_obstacle(regions)


def parts_needed(index: SymbolIndex, regions: Sequence[Region]) -> tuple[str, ...]:
    """The parts of the compatibility header that arms with no obstacle may need."""
    check = _Check(index, frozenset())
    check.first_obstacle(regions)
    adds = "atomicAdd" in check.picky_names
    return tuple(part for part, types in _SUPPLIED.items() if adds and check.may_have(types))


@dataclass
class _Check:
    index: SymbolIndex
    hidden: frozenset[str]
    pending: list[Piece] = field(default_factory=list)
    # The macros and the headers that the arms themselves bring.
    macros: set[str] = field(default_factory=set)
    headers: set[str] = field(default_factory=set)
    followed: set[str] = field(default_factory=set)

    def first_obstacle(self, regions: Sequence[Region]) -> str | None:
        for region in regions:
            if found := next(self._in_directives(region), None):
                return found
        own = [_piece(region) for region in regions]
        outer = self.macros.union(*(each.declared for each in own if not each.function))
        if clash := min(
            filter(portable_names.is_builtin, outer - portable_names.KEYWORDS), default=None
        ):
            return f"a definition of `{clash}`, which HIP has too"
        self.pending += own
        size = 0
        # The list grows as the functions and macros that are used join it.
        for piece in self.pending:
            size += len(piece.code)
            if size > _MOST_BYTES:
                return "more code than can be checked"
            if found := next(self._in_code(piece, outer), None):
                return found
        return self._of_types()

    def _in_directives(self, region: Region) -> Iterator[str]:
        file = region.file
        for directive in directives_in(file, region.start, region.end):
            rest = file.outline.code[directive.rest : directive.end].decode(errors="replace")
            if directive.keyword == "include":
                written = file.data[directive.rest : directive.end].decode(errors="replace")
                name = "".join(re.findall(r'[<"]([^>"]*)', written)[:1])
                self.headers.add(name)
                if not portable_names.HEADERS.fullmatch(name):
                    yield f"<{name}>"
            elif directive.keyword == "define" and (macro := _DEFINE.match(rest)):
                self.macros.add(macro[1])
                self.pending.append(_body_of_macro(file, macro[2] or "", macro[3]))
            elif not _HARMLESS.fullmatch(directive.keyword):
                yield f"`#{directive.keyword}`"

    def _in_code(self, piece: Piece, outer: set[str]) -> Iterator[str]:
        if _ASM.search(piece.code):
            yield "inline assembly"
        if _has_half_operator(piece):
            yield "an operator on `half`, which torch turns off"
        if _BRACED_VALUES.search(piece.code):
            yield "values in braces, which clang refuses if their type is narrowed"
        uses = _USE.findall(_TORCHS_NAMESPACE.sub("", piece.code))
        for is_member, name, is_called in dict.fromkeys(uses):
            if name in portable_names.KEYWORDS or (is_member and not is_called):
                continue
            if name in self.hidden and name not in outer:
                yield f"`{name}`, which another `#if` leaves out"
            elif name in piece.declared or self._follow(piece.file, name) or name in outer:
                continue
            elif not (self._is_hips(piece.file, name) or self._is_declared(piece, name)):
                yield f"`{name}`"

    def _follow(self, user: File, name: str) -> bool:
        """Whether it is a function or macro of the project's, which is then checked in turn."""
        if name in self.followed:
            return True
        functions = self.index.functions(name, user)
        if not self._is_outer(user, name):
            functions = [each for each in functions if each[0] in user.companions]
        macros = [of_macro(*each) for each in self.index.macros(name, user)]
        self.pending += (Piece(f, Region(f, e.start, e.end, DEVICE).code) for f, e in functions)
        self.pending += (_body_of_macro(user, each.head, each.body) for each in macros)
        if functions or macros:
            self.followed.add(name)
        return name in self.followed

    def _is_hips(self, file: File, name: str) -> bool:
        if portable_names.is_builtin(name) or _OF_AMD.fullmatch(name):
            return file.on_device or not name.startswith("__")
        platform = self.index.program.platform
        in_hip = (platform.renames or {}).get(name, name)
        if re.match("hip[A-Z]", in_hip) and platform.hip_declares(in_hip):
            return True
        patterns = [pattern for pattern, names in portable_names.BY_HEADER.items() if name in names]
        included = (each.name for other in file.companions for each in other.outline.includes)
        headers = {*self.headers, *included} if patterns else ()
        return any(re.fullmatch(pattern, header) for pattern in patterns for header in headers)

    def _is_declared(self, piece: Piece, name: str) -> bool:
        """Whether it is a variable or a type that ROCm already compiles."""
        if piece.function and name in self.index.declared_in(piece.file)[piece.function]:
            return True
        # A namespace of the project's may share its name with one of NVIDIA's.
        return self._is_outer(piece.file, name) and not cuda_names.workaround_for(name)

    def _is_outer(self, user: File, name: str) -> bool:
        files = user.companions.intersection(self.index.program.files_with.get(name, ()))
        return any(name in self.index.declared_in(file)[file.outside] for file in files)

    def _of_types(self) -> str | None:
        """Types are not known, so any sign of one that HIP's atomics lack counts against them."""
        for name in sorted(self.picky_names):
            lacking = (_OTHER_NARROW, *(() if name == "atomicAdd" else _SUPPLIED.values()))
            if any(map(self.may_have, lacking)):
                return f"`{name}`, which HIP has for fewer types"
        return None

    @property
    def picky_names(self) -> set[str]:
        used = {name for piece in self.pending for _, name, _ in _USE.findall(piece.code)}
        return used & portable_names.FOR_SOME_TYPES

    def may_have(self, types: re.Pattern[str]) -> bool:
        for piece in self.pending:
            around = _words_of(piece.file, piece.function) if piece.function else frozenset()
            for words in (frozenset(re.findall(r"\w+", piece.code)), around):
                if _may_be_one(types, piece.file, words):
                    return True
        return False


def _has_half_operator(piece: Piece) -> bool:
    around = _halves_of(piece.file, piece.function) if piece.function else frozenset()
    for stars, name in around.union(_HALF_VARIABLE.findall(piece.code)):
        value = rf"(?:\*\s*{name}\b|\b{name}\s*\[[^][]*\])" if stars else rf"\b{name}\b"
        if re.search(
            rf"{value}\s*(?:[-+*/<>](?!>)|[!=]=)|[\w)\]]\s*[-+/<>]=?\s*{value}", piece.code
        ):
            return True
    return False


@lru_cache(maxsize=16)
def _halves_of(file: File, function: Function) -> frozenset[tuple[str, str]]:
    code = file.plain[function.start : function.end].decode(errors="replace")
    return frozenset(_HALF_VARIABLE.findall(code))


@lru_cache(maxsize=16)
def _words_of(file: File, function: Function) -> frozenset[str]:
    return frozenset(file.words_of(function))


@lru_cache(maxsize=256)
def _may_be_one(types: re.Pattern[str], file: File, words: frozenset[str]) -> bool:
    """Whether such a type is among the words, or a typedef or a template's argument may be one."""
    if any(map(types.search, words)):
        return True
    for has_type, aliases in (_named_in(each, types) for each in file.companions):
        if (has_type and "template" in words) or not aliases.isdisjoint(words):
            return True
    return False


@lru_cache(maxsize=1024)
def _named_in(file: File, types: re.Pattern[str]) -> tuple[bool, frozenset[str]]:
    """Whether the file names one, and the words of the typedefs and macros that do."""
    aliases = filter(types.search, _ALIAS.findall(file.outline.code.decode(errors="replace")))
    words = frozenset(re.findall(r"\w+", " ".join(aliases)))
    return any(map(types.search, file.words)), words - portable_names.KEYWORDS


def _piece(region: Region) -> Piece:
    """With every branch of the `#if`s inside it: which of them ROCm would take is not known."""
    file = region.file
    code = bytearray(file.outline.code[region.start : region.end])
    for each in directives_in(file, region.start, region.end):
        code[each.start - region.start : each.end - region.start] = b" " * (each.end - each.start)
    return Piece(file, code.decode(errors="replace"), function_around(file, region.start))


def _body_of_macro(file: File, parameters: str, body: str) -> Piece:
    return Piece(file, body, parameters=frozenset(re.findall(r"\w+", parameters)))
