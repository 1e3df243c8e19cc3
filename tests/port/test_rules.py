"""Each rule of `port.rules`, on its own examples."""

import re

import pytest

from kernelwright.base.checks import Code
from kernelwright.port import rule_pages
from kernelwright.port.fix import fix
from kernelwright.port.rule_pages import all_rules
from kernelwright.port.scan import RULES, scan
from support.rule_examples import examples, found_by, subject


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.__name__)
def test_a_rule_shows_what_it_finds_and_what_it_does_not(rule):
    assert rule.FINE
    assert getattr(rule, "FIXED", None) or rule.LEFT


@pytest.mark.parametrize(("rule", "code"), examples("FIXED"))
def test_a_mechanical_fix_leaves_nothing_to_find(tmp_path, rule, code):
    ported = subject(tmp_path, rule, code[0])
    assert [problem for problem in found_by(rule, ported) if problem.is_mechanical]
    assert fix(ported).left.all_problems == []
    fixed = ported.tree.text(tmp_path / "a.cu")
    assert re.sub(r'#include "rocm_compat.h"\n', "", fixed) == code[1]


@pytest.mark.parametrize(("rule", "code"), examples("LEFT"))
def test_what_needs_a_manual_fix_is_found_and_not_edited(tmp_path, rule, code):
    problems = found_by(rule, subject(tmp_path, rule, code))
    assert problems
    assert not any(problem.is_mechanical for problem in problems)


@pytest.mark.parametrize(("rule", "code"), examples("FINE"))
def test_code_that_is_right_is_left_alone(tmp_path, rule, code):
    assert scan(subject(tmp_path, rule, code)).all_problems == []


@pytest.mark.parametrize("name", all_rules())
def test_a_rule_has_a_page_and_a_name_that_is_no_code(name):
    page = rule_pages.page(all_rules()[name])
    assert re.match(rf"# {name}\n\n.+\n\n## What it does\n\n(?s:.+)## Why is this bad\?\n\n.", page)
    assert name not in set(Code)
