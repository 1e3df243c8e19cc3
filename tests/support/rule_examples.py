"""The examples of the porting rules, each as a project of one source."""

import functools
import sys
from pathlib import Path

import pytest

from kernelwright.builder.hipify.translate import renames_of
from kernelwright.machine.torch import find_torch
from kernelwright.port.code.read import read_program
from kernelwright.port.model import Platform
from kernelwright.port.scan import RULES, Subject
from kernelwright.port.tree import Tree
from kernelwright.project.model import Extension, HipifyCall, Source
from support.files import write_files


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
