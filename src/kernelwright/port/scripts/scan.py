"""Applies every rule to one Python file."""

from __future__ import annotations

from kernelwright.base.checks import Code, Finding
from kernelwright.port.model import Problem
from kernelwright.port.rule_modules import found_by, rules_in
from kernelwright.port.scripts import rules
from kernelwright.port.scripts.model import Script

RULES = rules_in(rules)


def script_problems(script: Script) -> list[Problem]:
    error = script.file.error
    try:
        problems = [each for rule in RULES for each in found_by(rule, rule.find(script))]
    except RecursionError as too_deep:
        error = too_deep
    if not error:
        return sorted(problems, key=lambda problem: problem.finding.line or 0)
    is_deep = isinstance(error, RecursionError | MemoryError)
    why = "is nested too deep" if is_deep else f"does not parse ({error.args[0]})"
    cause = f"{script.name} {why}, so it was not scanned."
    fix = "Correct it, or check its nvcc options and its tests for CUDA by hand."
    finding = Finding(Code.SCRIPT_FAILED, cause, fix, script.name, getattr(error, "lineno", None))
    return [Problem(finding, breaks_build=False)]
