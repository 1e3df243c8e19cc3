"""Keeps the header's names apart from the project's."""

from __future__ import annotations

import re
from collections.abc import Mapping
from itertools import chain, count

from kernelwright.port.code.program import Program
from kernelwright.port.compat import contents
from kernelwright.port.compat_format.markers import tokens_of

# For each of our usual names, the one that it has in a project.
OwnNames = Mapping[str, str]

# A part tests or uses these, as the build defines them.
_OF_THE_BUILD = {"USE_ROCM", "__HIPCC__", "__device__", "__host__", "__has_include"}


def names_for(program: Program, written: str) -> OwnNames:
    """A name that the header's `written` parts have stays, since the sources use it."""
    taken = {re.sub(r"_\d+$", "", word): word for word in tokens_of(written)}
    return {name: taken.get(name) or free_name(program, name) for name in contents.own_names()}


def free_name(program: Program, name: str) -> str:
    candidates = chain([name], (f"{name}_{number}" for number in count(2)))
    return next(each for each in candidates if not _is_the_projects(program, each))


def renamed(code: str, names: OwnNames) -> str:
    return contents.OWN_NAME.sub(lambda name: names.get(name[0], name[0]), code)


def rendered(part: str, program: Program, names: OwnNames, earlier: str = "") -> str:
    """A part's text, shielded from the project's macros, such as one named `width`.

    A scan may see only one extension, so the shields of the `earlier` text stay.
    """
    text = renamed(part, names)
    defined = set(re.findall(r"#define (\w+)", text))
    macros = {
        *program.macros,
        *dict(program.macros_from_flags),
        *re.findall(r'push_macro\("(\w+)"', earlier),
    }
    for_rocm = re.sub(r"#ifndef USE_ROCM\n.*?\n#el", "", text, count=1, flags=re.DOTALL)
    hit = sorted(macros.intersection(tokens_of(for_rocm)) - _OF_THE_BUILD - defined)
    above = (f'#pragma push_macro("{name}")\n#undef {name}\n' for name in hit)
    return "".join([*above, text, *(f'#pragma pop_macro("{name}")\n' for name in hit)])


def _is_the_projects(program: Program, name: str) -> bool:
    """A name that is only used is ours. In code that ROCm leaves out, that cannot be told."""
    if name in program.macros or name in dict(program.macros_from_flags):
        return True
    if users := program.files_with.get(name):
        return any(program.defines(name, file) for file in users)
    word, pattern = name.encode(), re.compile(rf"\b{name}\b".encode())
    return any(word in f.outline.code and pattern.search(f.outline.code) for f in program.files)
