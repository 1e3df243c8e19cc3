"""Rules that turn one line of output into a finding."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from kernelwright.base.checks import Code, Finding
from kernelwright.diagnose.logs.build_facts import BuildFacts
from kernelwright.diagnose.logs.keywords import keywords_of


@dataclass(frozen=True)
class LineRule:
    pattern: str
    code: Code
    # `{0}` stands for the pattern's first group that matched, and `{name}` for a named one.
    cause: str
    fix: str
    # A further condition on the build.
    when: Callable[[BuildFacts], bool] = lambda facts: True

    @cached_property
    def keywords(self) -> set[str]:
        return keywords_of(self.pattern)


class LineRules:
    """An ordered list of rules. The first one that matches a line explains it."""

    def __init__(self, *rules: LineRule) -> None:
        self.rules = rules

    @cached_property
    def keywords(self) -> set[str]:
        return set().union(*(rule.keywords for rule in self.rules))

    def explain(self, line: str, facts: BuildFacts) -> Finding | None:
        present = set(filter(line.__contains__, self.keywords))
        for rule in self.rules if present else ():
            may_apply = not present.isdisjoint(rule.keywords) and rule.when(facts)
            if may_apply and (match := re.search(rule.pattern, line)):
                subject = next(filter(None, match.groups()), "")
                cause = rule.cause.format(subject, **match.groupdict()).strip()
                return Finding(rule.code, cause, rule.fix, subject=subject)
        return None
