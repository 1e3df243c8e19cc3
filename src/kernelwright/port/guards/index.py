"""Where a program defines each name. Each table is built on first use."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from kernelwright.base.graphs import grouped, reachable
from kernelwright.port.code.conditions import WhatIf, names_in
from kernelwright.port.code.file import File, Function
from kernelwright.port.code.preprocess import Chain, Macro
from kernelwright.port.code.program import Program
from kernelwright.port.guards.regions import Definition, Region, from_function, from_macro

_MAX_STUB_LENGTH = 1500


@dataclass(eq=False)
class SymbolIndex:
    program: Program
    _origins: dict[str, frozenset[str]] = field(default_factory=dict)
    _short: dict[tuple[str, File, WhatIf], list[Definition]] = field(default_factory=dict)

    def functions(self, name: str, user: File) -> list[tuple[File, Function]]:
        """The definitions that ROCm compiles: those in `user`'s translation units, or else all."""
        found = [each for each in self.program.functions.get(name, ()) if each[1].node]
        return [each for each in found if each[0] in user.companions] or found

    def macros(self, name: str, user: File) -> list[tuple[File, Macro]]:
        return [each for each in self.program.macros.get(name, ()) if each[0] in user.companions]

    def definitions(self, name: str, user: File) -> list[Definition]:
        """The functions and macros of this name that ROCm compiles."""
        return [
            *(from_function(function) for _, function in self.functions(name, user)),
            *(from_macro(*each) for each in self.macros(name, user)),
        ]

    def short_definitions(self, name: str, user: File, what_if: WhatIf) -> list[Definition]:
        """Like `definitions`, for another build's pass. Empty if they are too long to be stubs."""
        key = name, user, what_if
        if key not in self._short:
            regions = [
                Region(f, each.start, each.end, what_if) for f, each in self.functions(name, user)
            ]
            macros = [from_macro(*each) for each in self.macros(name, user)]
            size = sum(a.end - a.start for a in regions) + sum(len(each.body) for each in macros)
            functions = (Definition(name, "", each.code.partition("{")[2]) for each in regions)
            self._short[key] = [*functions, *macros] if size <= _MAX_STUB_LENGTH else []
        return self._short[key]

    def origins(self, macro: str) -> frozenset[str]:
        """The macro, and every macro that decides its value or whether it is defined."""

        def deciding(name: str) -> Iterator[str]:
            for each in self._macros.get(name, ()):
                yield from names_in(each.body)
                yield from (n for chain in each.within if not chain.is_guard for n in chain.tested)

        if macro not in self._origins:
            self._origins[macro] = frozenset(reachable([macro], deciding))
        return self._origins[macro]

    def origins_of(self, chain: Chain) -> frozenset[str]:
        return frozenset().union(*map(self.origins, chain.tested))

    @cached_property
    def tested(self) -> frozenset[str]:
        """The macros that any `#if` in the ROCm build depends on."""
        chains = (c for file in self.program.files for c in file.outline.chains if not c.is_guard)
        return frozenset().union(*map(self.origins, {n for chain in chains for n in chain.tested}))

    @cached_property
    def _macros(self) -> dict[str, list[Macro]]:
        return grouped((m.name, m) for f in self.program.files for m in f.outline.all_macros)
