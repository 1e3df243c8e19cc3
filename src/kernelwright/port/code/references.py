"""Which functions name which."""

from __future__ import annotations

from collections.abc import Iterator

from kernelwright.port.code.file import File, Function
from kernelwright.port.code.program import Program
from kernelwright.port.code.warp_calls import PREFIX_FOR_32


def references(program: Program) -> Iterator[tuple[Function, Function]]:
    """Each function, with each GPU function or macro that it names.

    A stand-in lies between them for all of one name, so that the pairs stay as few as the words.
    """
    named: dict[str, dict[File, list[Function]]] = {}
    for file in program.files:
        for function in file.functions:
            is_ported = function.name.startswith(PREFIX_FOR_32)
            if function.name and not (function.is_for_host or is_ported):
                named.setdefault(function.name, {}).setdefault(file, []).append(function)
    for name, definitions in named.items():
        yield from _to_one_name(program, name, definitions)


def _to_one_name(
    program: Program, name: str, definitions: dict[File, list[Function]]
) -> Iterator[tuple[Function, Function]]:
    definers = frozenset(definitions)
    stand_ins: dict[frozenset[File], Function] = {}
    for file in program.files_with.get(name, ()):
        users = dict.fromkeys(map(file.function_at, file.words[name]))
        if callers := [user for user in users if user is not file.outside and user.name != name]:
            # Another source may have an unrelated function of the same name.
            meant = definers & file.companions or definers
            stand_in = stand_ins.setdefault(meant, Function(name, 0, 0))
            yield from ((caller, stand_in) for caller in callers)
    for files, stand_in in stand_ins.items():
        yield from ((stand_in, function) for file in files for function in definitions[file])
