import subprocess
import sys
import time

import pytest

from kernelwright.port.scripts.scan import RULES, script_problems

IMPORTS = """\
import os, shutil, subprocess, sys, warnings
import torch
from torch.utils.cpp_extension import CUDA_HOME, IS_HIP_EXTENSION, ROCM_HOME, CUDAExtension, load
"""
LOAD = 'load("m", sources, extra_cuda_cflags=flags)\n'
FAST = f'flags = ["--use_fast_math"]\n{LOAD}'
FIXED = FAST.replace("= [", "= [] if torch.version.hip else [")
EXAMPLES = [
    pytest.param(rule, *example, id=f"{rule.__name__.rpartition('.')[2]}-{number}")
    for rule in RULES
    for number, example in enumerate(rule.EXAMPLES)
]


def scan(text, torch=(2, 14)):
    return script_problems(text, "setup.py", torch)


def fixed(text):
    """The text after one round of edits, which must not overlap."""
    data = text.encode(errors="surrogateescape")
    limit = len(data)
    for edit in sorted({edit for problem in scan(text) for edit in problem.edits}, reverse=True):
        assert edit.end <= limit
        data = data[: edit.start] + edit.text.encode(errors="surrogateescape") + data[edit.end :]
        limit = edit.start
    return data.decode(errors="surrogateescape")


@pytest.mark.parametrize(("rule", "before", "after"), EXAMPLES)
def test_each_rule_does_what_its_examples_show(rule, before, after):
    imports = IMPORTS if "ROCM_HOME" in before or "IS_HIP" in before else plain_imports()
    problems = scan(imports + before)
    if after is None:
        assert problems
        assert not any(problem.edits for problem in problems)
        return
    assert bool(problems) == (before != after)
    assert fixed(imports + before) == imports + after
    assert scan(imports + after) == []


def plain_imports():
    """A script that imports ROCm's names counts as knowing of ROCm."""
    return IMPORTS.replace(" IS_HIP_EXTENSION, ROCM_HOME,", "")


def test_what_lies_behind_a_gate_is_found_in_the_same_run():
    text = f'{IMPORTS}if CUDA_HOME:\n    flags = ["-G", "-O3", "-std=c++14"]\n    {LOAD}'
    places = [(each.finding.code, each.finding.location) for each in scan(text)]
    assert places == [
        ("cuda-detection", "setup.py:4"),
        ("nvcc-flag", "setup.py:5"),
        ("cxx-standard", "setup.py:5"),
    ]
    assert scan(fixed(text)) == []


@pytest.mark.parametrize(
    ("pin", "torch", "breaks"),
    [("14", (2, 8), True), ("17", (2, 13), False), ("17", (2, 14), True)],
)
def test_a_pinned_standard_breaks_the_build_only_if_it_is_too_old(pin, torch, breaks):
    (problem,) = scan(f'{IMPORTS}flags = ["-std=c++{pin}"]\n{LOAD}', torch)
    assert problem.breaks_build == breaks


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("from torch.x import load\n", "import torch\nfrom torch.x import load\n"),
        ("import torch as t\n", "import torch\nimport torch as t\n"),
        ("import torch.utils.cpp_extension\n", None),
        ("try:\n\timport torch\nexcept ImportError:\n\traise\n", None),
        ("import torch\nname = 'Zoë \udce9'  # 速い\n", None),
    ],
)
def test_torch_is_imported_only_if_it_is_missing_and_other_bytes_stay(before, after):
    assert fixed(before + FAST) == (after or before) + FIXED


def test_an_optional_torch_is_not_made_required():
    (problem,) = scan(f"try:\n    import torch\nexcept ImportError:\n    pass\n{FAST}")
    assert not problem.edits


@pytest.mark.parametrize(
    "lines",
    [
        'flags = ["-G"]\nif torch.version.hip:\n    flags.remove("-G")',
        'flags = {"cuda": ["-G"], "rocm": []}["rocm" if torch.version.hip else "cuda"]',
        'def get(amd):\n    return [] if amd else ["-G"]\nflags = get(IS_HIP_EXTENSION)',
        'def get():\n    if ROCM_HOME:\n        return []\n    return ["-G"]\nflags = get()',
        'def get():\n    return [], ["-G"]\nflags, others = get()',
        'def get():\n    return []\nothers = get()\nothers.append("-G")\nflags = get()',
        'flags = ["-G"] if target == "cuda" else []\nis_other = target == "rocm"',
        'flags = [] if getattr(torch.version, "hip", None) else ["-G"]',
        'flags = [] if os.getenv("USE_ROCM", "0") == "1" else ["-G"]',
        'flags = [] if "rocm" in torch.__version__ else ["-G"]',
        'flags = ["-G"] if torch.version.cuda else []',
        'flags = ["-G"] if torch_version < (1, 7) else []',
        'flags = ["-G"] if CUDA_HOME or forced else []\nCUDAExtension("other", sources)',
        'flags = ["-G"] if sys.platform.startswith("win") else []',
    ],
)
def test_a_flag_that_the_script_keeps_from_rocm_is_not_reported(lines):
    assert scan(f"{IMPORTS}{lines}\n{LOAD}") == []


@pytest.mark.parametrize(
    "text",
    [
        "print 'old'",
        "a = '\0'",
        "a = " + "[" * 5000 + "]" * 5000,
        "a = 1" + " + 1" * 50_000,
        "a = b" + " or b" * 50_000,
        "a = " + "'b' " * 50_000,
        "if a: pass\n" + "elif a: pass\n" * 5000,
    ],
    ids=lambda text: ascii(text[:12]),
)
def test_a_file_that_cannot_be_read_gives_one_warning(text):
    (problem,) = scan(text)
    assert (problem.finding.code, problem.breaks_build) == ("script-failed", False)


def test_the_cost_does_not_multiply_with_branches_or_calls():
    calls = "".join(f"def f{n}():\n    return f{n + 1}() + f{n + 1}()\n" for n in range(40))
    branches = 'if wanted:\n    flags = flags + ["-G"]\n' * 300
    started = time.process_time()
    assert len(scan(f"{IMPORTS}{calls}flags = f0()\n{branches}{LOAD}")) == 300
    assert time.process_time() - started < 10


def test_reading_a_project_does_not_import_the_parser():
    code = "import sys, kernelwright.project.read; sys.exit('libcst' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
