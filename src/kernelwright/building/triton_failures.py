"""The finding for a program or a test that Triton stopped, at the project's own line."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from kernelwright.base.checks import Code, Finding
from kernelwright.base.files import name_in_project
from kernelwright.context.model import Context
from kernelwright.diagnose.logs.build_facts import BuildFacts
from kernelwright.diagnose.logs.failure_lines import evidence_in, is_warning
from kernelwright.diagnose.logs.lines import clean_lines
from kernelwright.diagnose.logs.triton_errors import RULES
from kernelwright.knowledge.triton_releases import triton_requirement
from kernelwright.machine.venv import has_module

_Place = tuple[str, int]
# What comes before this was caught.
_HANDLED = "During handling of the above exception, another exception occurred:"
_FRAME = re.compile(r'^ *File "(.+)", line (\d+)', re.MULTILINE)
_NAMED_LINE = re.compile(r"(?:^| at )(/.+?\.py):(\d+)")
# Triton names no file. It quotes the function up to the line at fault, with a caret under that.
_EXCERPT = re.compile(r"CompilationError: at \d+:\d+:\n((?:.*\n){1,12}?) *\^$", re.MULTILINE)


def triton_failure(context: Context, output: str) -> Finding | None:
    """`output` is what a program printed, or a test's traceback and its standard error."""
    text = output.rpartition(_HANDLED)[2]
    for line in clean_lines(text.splitlines()):
        if not is_warning(line) and (finding := RULES.explain(evidence_in(line), BuildFacts())):
            if finding.code == Code.NO_TRITON:
                return no_triton(context)
            file, number = next(_places(line, text, context), (None, None))
            return replace(finding, file=file, line=number, evidence=line)
    return None


def missing_triton(context: Context) -> tuple[Finding, ...]:
    """For tests that ran no kernel: they may skip themselves, or fall back, without Triton."""
    if not context.python_kernels.need_triton:
        return ()
    return (
        () if has_module(context.python, "triton", context.limits.probe) else (no_triton(context),)
    )


def no_triton(context: Context) -> Finding:
    torch = context.torch_if_usable()
    requirement = triton_requirement(torch.version if torch else "")
    command = shlex.join([str(context.python), "-m", "pip", "install", requirement])
    fix = f"Run `{command}`. PyPI's wheel compiles for AMD too."
    return Finding(Code.NO_TRITON, f"{context.python} has no Triton.", fix)


def _places(line: str, text: str, context: Context) -> Iterator[_Place]:
    """The best first: the line of the kernel, then that of the launch."""
    root = context.root
    yield from _in_project(_NAMED_LINE.findall(line), root)
    for excerpt in _EXCERPT.findall(text):
        yield from _quoted_places([each.strip() for each in excerpt.splitlines()], context)
    before = text.partition(line)[0]
    for part in (before, text):
        yield from _in_project(_FRAME.findall(part)[::-1], root)


def _in_project(places: Sequence[tuple[str, str]], root: Path) -> Iterator[_Place]:
    for file, number in places:
        name = name_in_project(root / file, root)
        if name and (root / name).is_file():
            yield name, int(number)


def _quoted_places(quoted: list[str], context: Context) -> Iterator[_Place]:
    for path, text in context.python_kernels.texts.items():
        lines = [line.strip() for line in text.split("\n")] if quoted[-1] in text else []
        for end in range(len(quoted), len(lines) + 1):
            if lines[end - len(quoted) : end] == quoted:
                yield str(path.relative_to(context.root)), end
