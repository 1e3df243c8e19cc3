"""Each rule of `port.rules`, on its own examples."""

import functools
import re
import sys
from pathlib import Path

import pytest

from kernelwright.builder.hipify import renames_of
from kernelwright.machine.torch import find_torch
from kernelwright.port.code.read import read_program
from kernelwright.port.fix import fix
from kernelwright.port.model import Platform
from kernelwright.port.scan import RULES, Subject, scan
from kernelwright.port.tree import Tree
from kernelwright.project.model import Extension, HipifyCall, Source
from support import write_files


def examples(kind):
    return [
        pytest.param(rule, code, id=f"{rule.__name__.rpartition('.')[2]}-{number}")
        for rule in RULES
        for number, code in enumerate(getattr(rule, kind, ()))
    ]


@functools.cache
def platform():
    """The real hipify's table. The stand-in for ROCm's headers keeps this in the quick tier."""
    renames = renames_of(find_torch(Path(sys.executable), 120), 120)
    return Platform(renames=renames, hip_declares=lambda name: "Conditional" not in name)


def subject(folder, rule, code):
    (folder / "a.cu").write_text(code)
    extension = Extension("demo", folder, (Source(folder / "a.cu"),))
    if getattr(rule, "IN_A_HEADER", False):
        write_files(folder, {"a.cu": "#include <b.h>", "inner/b.h": code})
        source, call = Source(folder / "a.cu", ("-Iinner",)), HipifyCall(True, (), (), folder)
        extension = Extension("demo", folder, (source,), hipify=call)
    return Subject(Tree(folder), platform(), [extension])


def found_by(rule, ported):
    return list(rule.find(read_program(ported.extensions, ported.tree, ported.platform)))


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
def test_what_needs_a_person_is_found_and_not_edited(tmp_path, rule, code):
    problems = found_by(rule, subject(tmp_path, rule, code))
    assert problems
    assert not any(problem.is_mechanical for problem in problems)


@pytest.mark.parametrize(("rule", "code"), examples("FINE"))
def test_code_that_is_right_is_left_alone(tmp_path, rule, code):
    assert scan(subject(tmp_path, rule, code)).all_problems == []
