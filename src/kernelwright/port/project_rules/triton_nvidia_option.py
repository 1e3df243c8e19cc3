"""An option that only Triton's NVIDIA back end takes.

## What it does
Finds `maxnreg`, `launch_pdl`, the options for PTX and a `num_ctas` over 1 in a launch or a
`triton.Config`, and `input_precision="tf32x3"`. It fails where ROCm always gets the option, and
warns where it may.

## Why is this bad?
AMD's back end raises an error, which autotuning does not pass over.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from kernelwright.base.checks import Code
from kernelwright.machine.git import Git
from kernelwright.port.model import Problem
from kernelwright.port.scan import Scanned, Subject
from kernelwright.port.triton.conditions import Reach, asks_for_vendor, reach_within
from kernelwright.port.triton.sources import definition, is_config, is_kernel, launches
from kernelwright.port.triton.values import argument, sources_of, whole_number
from kernelwright.project.python_file import PythonFile, last_name, text_of

EXAMPLES = [("kernel[grid](x, n, maxnreg=128)", None)]
_UNKNOWN_TO_AMD = ("maxnreg", "launch_pdl", "ptx_options", "ptx_version", "enable_reflect_ftz")
_FIX = "Pass it only when `torch.version.hip` is None."
_Found = tuple[ast.keyword, str, Reach]


def find(subject: Subject, scanned: Scanned, git: Git) -> Iterator[Problem]:
    sources = subject.triton
    for file in sources.files_with("|".join((*_UNKNOWN_TO_AMD, "num_ctas", "tf32x3"))):
        for keyword, option, limit in (*_in_launches(file), *_in_configs(file), *_in_dots(file)):
            reach = min(limit, sources.reach(file, keyword))
            cause = f"Only Triton's NVIDIA back end takes {option}."
            yield from sources.problems(file, keyword, reach, Code.CUDA_ONLY, cause, _FIX)


def _in_launches(file: PythonFile) -> Iterator[_Found]:
    for launch in launches(file):
        yield from _clusters(file, launch, Reach.ALWAYS)
        for keyword in (each for each in launch.keywords if each.arg in _UNKNOWN_TO_AMD):
            # A kernel may have a parameter of the same name, which only its definition shows.
            kernel = definition(file, last_name(getattr(launch.func, "value", launch)))
            names = [n.arg for n in ast.walk(kernel) if isinstance(n, ast.arg)] if kernel else []
            if keyword.arg not in names:
                yield keyword, str(keyword.arg), Reach.ALWAYS if kernel else Reach.MAYBE


def _in_configs(file: PythonFile) -> Iterator[_Found]:
    for config in (each for each in file.every(ast.Call) if is_config(file, each)):
        calls = (each for each in file.lineage(config) if isinstance(each, ast.Call))
        outer = next((each for each in calls if each is not config), config)
        # Any other code that gets the configuration may drop it.
        is_tried = last_name(outer.func) == "autotune" and not argument(outer, "prune_configs_by")
        limit = Reach.ALWAYS if is_tried else Reach.MAYBE
        yield from _clusters(file, config, limit)
        for keyword in (each for each in config.keywords if each.arg == "maxnreg"):
            # A configuration leaves out an option that is None.
            values = sources_of(file, keyword.value)
            reaches = (_reach_of_limit(file, each) for each in values)
            yield keyword, "maxnreg", min(limit, max(reaches, default=Reach.NEVER))


def _reach_of_limit(file: PythonFile, value: ast.AST) -> Reach:
    if isinstance(value, ast.Constant):
        return reach_within(file, value) if value.value is not None else Reach.NEVER
    return (
        Reach.NEVER if asks_for_vendor(file, value) else min(Reach.MAYBE, reach_within(file, value))
    )


def _clusters(file: PythonFile, call: ast.Call, limit: Reach) -> Iterator[_Found]:
    for keyword in (each for each in call.keywords if each.arg == "num_ctas"):
        values = sources_of(file, keyword.value)
        large = [each for each in values if (whole_number(each) or 0) > 1]
        yield keyword, "a num_ctas over 1", min(limit, _reach_of_some(file, large, values))


def _in_dots(file: PythonFile) -> Iterator[_Found]:
    for keyword in (each for each in file.every(ast.keyword) if each.arg == "input_precision"):
        if is_kernel(file, file.function_of(keyword)):
            values = sources_of(file, keyword.value)
            wrong = [each for each in values if text_of(each) == "tf32x3"]
            yield keyword, 'input_precision="tf32x3"', _reach_of_some(file, wrong, values)


def _reach_of_some(file: PythonFile, wrong: list[ast.AST], values: list[ast.AST]) -> Reach:
    reach = max((reach_within(file, each) for each in wrong), default=Reach.NEVER)
    return reach if wrong == values else min(reach, Reach.MAYBE)
