"""port.rules: lists the porting rules, or prints the page of one."""

from __future__ import annotations

import sys
from collections.abc import Iterator

from kernelwright.base.checks import Check
from kernelwright.base.choices import one_of
from kernelwright.context.model import Context
from kernelwright.registry.declare import stage
from kernelwright.registry.options import COMMON, Option
from kernelwright.report.terminal import Terminal

_NAME = Option("name", str, "Print this rule's page: what it finds, why, and an example.")


@stage("port.rules", options=(_NAME, *COMMON), owns_stdout=True, reads_pyproject=False)
def rules(context: Context, name: str = "") -> Iterator[Check]:
    """List the rules of port.scan and port.fix, or explain one."""
    # The parsers would slow the start of every task.
    from kernelwright.port.rule_pages import all_rules, page, summary

    known = all_rules()
    if name:
        name = one_of(name.lower(), known, "--name")
        text = page(known[name])
    else:
        width = max(map(len, known))
        text = "\n".join(f"{each:{width}}  {summary(rule)}" for each, rule in known.items())
    Terminal(sys.stdout).write_exactly(text)
    yield Check(context.stage, "pass", name or f"{len(known)} rules")
