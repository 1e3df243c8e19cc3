"""Each rule's page, in Markdown, from its docstring and its first example."""

from __future__ import annotations

import re
from collections.abc import Iterator
from types import ModuleType

from kernelwright.port import header_rules, project_rules, rules
from kernelwright.port.rule_modules import name_of, rules_in
from kernelwright.port.scripts import rules as script_rules


def all_rules() -> dict[str, ModuleType]:
    packages = (rules, header_rules, project_rules, script_rules)
    found = (rule for package in packages for rule in rules_in(package))
    return {name_of(rule): rule for rule in sorted(found, key=name_of)}


def summary(rule: ModuleType) -> str:
    return (rule.__doc__ or "").partition("\n")[0]


def page(rule: ModuleType, level: int = 1) -> str:
    """`level` is that of the title."""
    text = re.sub(r"^## (.*)\n+", rf"{'#' * (level + 1)} \1\n\n", rule.__doc__ or "", flags=re.M)
    examples = (f"{'#' * (level + 1)} {title}\n\n{code}" for title, code in _examples(rule))
    return "\n\n".join([f"{'#' * level} {name_of(rule)}", text.strip(), *examples])


def _examples(rule: ModuleType) -> Iterator[tuple[str, str]]:
    language = "python" if hasattr(rule, "EXAMPLES") else "cpp"
    manual = ((code, None) for code in getattr(rule, "LEFT", ()))
    pairs = [*getattr(rule, "EXAMPLES", ()), *getattr(rule, "FIXED", ()), *manual]
    for before, after in pairs[:1]:
        yield "Example", f"```{language}\n{before.strip()}\n```"
        if after not in (None, before):
            yield "After port.fix", f"```{language}\n{after.strip()}\n```"
