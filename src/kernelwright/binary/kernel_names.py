"""Kernels' demangled names: short forms that still tell them apart, and patterns for them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import groupby

# What fits on an indented line of its own in 80 columns, with quotes and a comma.
_LONGEST = 66


def short_names(names: Iterable[str]) -> dict[str, str]:
    """A short form for each name. No two are the same, so some may stay long."""
    plain = {name: re.sub(r"^void |\(anonymous namespace\)::", "", name) for name in names}
    plain = _where_distinct({name: name for name in plain}, plain)
    bare = _where_distinct(plain, {name: _without_parameters(each) for name, each in plain.items()})
    templates: dict[str, dict[str, str]] = {}
    for name, each in bare.items():
        templates.setdefault(re.split("[<(]", each)[0], {})[name] = each
    elided: dict[str, str] = {}
    for instances in templates.values():
        elided.update(zip(instances, _differences(list(instances.values())), strict=True))
    return _where_distinct(bare, elided)


def matches(name: str, pattern: str) -> bool:
    """Whether a part of the name fits the pattern, in any letter case. `*` stands for any text."""
    # A short name has `...` where arguments were left out, and must work as a pattern.
    wildcards = pattern.lower().replace("...", "*").replace("[", "[[]")
    return fnmatchcase(name.lower().replace("(anonymous namespace)::", ""), f"*{wildcards}*") or (
        pattern.lower() in name.lower()
    )


def _where_distinct(longer: dict[str, str], shorter: dict[str, str]) -> dict[str, str]:
    uses = Counter(shorter.values())
    return {name: each if uses[each] == 1 else longer[name] for name, each in shorter.items()}


def _without_parameters(name: str) -> str:
    depth = 0
    for position in reversed(range(len(name) if name.endswith(")") else 0)):
        depth += (name[position] == ")") - (name[position] == "(")
        if depth == 0:
            return name[:position]
    return name


def _differences(instances: Sequence[str]) -> Iterator[str]:
    """The instances of one template. If any is long, `...` replaces the arguments that all share."""
    if max(map(len, instances)) <= _LONGEST:
        yield from instances
        return
    arguments = [re.split(r"(?<=, )|(?<=<)|(?=>$)", each) for each in instances]
    columns = enumerate(zip(*arguments, strict=False))
    shared = {index for index, column in columns if index and len(set(column)) == 1}
    for pieces in arguments:
        *head, last = pieces
        text = ""
        for is_shared, run in groupby(enumerate(head), lambda pair: pair[0] in shared):
            whole = "".join(piece for _, piece in run)
            gap = "..., " if whole.endswith((", ", "<")) else "..."
            text += min(whole, gap, key=len) if is_shared else whole
        yield text + last
